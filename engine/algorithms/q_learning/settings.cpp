#include "engine/algorithms/q_learning/settings.h"

#include <fmt/format.h>

namespace shoal::engine::q_learning {
namespace {

enum Mixing { kIndependent, kSummed, kMixed };

void read_mixer(const PolicyKeys& keys) {
  Architecture& network = keys.network;
  const auto read_width = [&](const Key& key, int& field) {
    keys.settle(key.name, field, keys.section.integer(PolicyKeys::in_weights(key), field, {8, 4096}));
    keys.section.require(field % kernels::kRowPadding == 0, key.name, "must be a multiple of 8");
  };
  read_width({"mixer_width", "The width of the mixer's hidden layer: a multiple of 8."}, network.mixer_width);
  read_width({"hypernet_width", "The width of the layers that give the mixer's weights: a multiple of 8."},
             network.hypernet_width);
  if (!keys.is_loaded) network.mixer_agents = keys.agents;
}

template <Mixing kMixing>
std::shared_ptr<const LearnerSettings> read(const PolicyKeys& keys) {
  Section& section = keys.section;
  Settings q;
  if (kMixing == kMixed) read_mixer(keys);
  read_common_keys(keys, 10, q);
  q.read_q_keys(keys, q.gamma, 0, kMixing != kIndependent);
  section.require(q.td.lambda == 0 || q.sequence_steps > 1, "q_lambda", "needs sequence_steps above 1");
  q.read_replay_keys(section, 32, 8, 1);
  q.target_period = section.integer({"target_period", "The iterations between two moves of the target networks."}, 10,
                                    {1, 1'000'000'000});
  q.td.double_q = section.flag(
      {"double_q", "Whether the learned network picks the next action that the target network values."}, true);
  return std::make_shared<Settings>(q);
}

void add_mixer(Architecture& network, int central_state_size) {
  TeamQSettings::set_defaults(network, central_state_size);
  network.state_size = central_state_size;
  network.mixer_agents = 1;
  network.mixer_width = 32;
  network.hypernet_width = 64;
}

}  // namespace

const Algorithm kIql{"iql", &TeamQSettings::set_defaults, &read<kIndependent>, &TeamQSettings::unmet_need};
const Algorithm kVdn{.name = "vdn",
                     .set_defaults = &TeamQSettings::set_defaults,
                     .read = &read<kSummed>,
                     .unmet_need = &TeamQSettings::unmet_need,
                     .learns_as_team = true};
const Algorithm kQmix{.name = "qmix",
                      .set_defaults = &add_mixer,
                      .read = &read<kMixed>,
                      .unmet_need = &TeamQSettings::unmet_need,
                      .learns_as_team = true};

std::unique_ptr<Learner> Settings::make_learner(const LearnerContext& context) const {
  return SHOAL_DISPATCH(context.peers.backend, make_learner_on)(context, *this);
}

std::string Settings::describe(const Architecture& network) const {
  return (network.mixer_width > 0 ? fmt::format(", mixer {}", network.mixer_width) : "") + describe_team();
}

}  // namespace shoal::engine::q_learning
