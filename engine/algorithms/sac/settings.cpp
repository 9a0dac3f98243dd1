#include "engine/algorithms/sac/settings.h"

namespace shoal::engine::sac {
namespace {

std::shared_ptr<const LearnerSettings> read(const PolicyKeys& keys) {
  const bool is_discrete = !keys.network.choices.empty();
  Settings sac;
  sac.read_actor_critic_keys(keys, kSac.name);
  sac.initial_constant =
      keys.section.real({"initial_temperature", "The weight of the entropy in new weights, from which it is tuned."},
                        0.1f, {1e-9f, 1e6f});
  sac.target_entropy = keys.section.real(
      {"target_entropy",
       "The entropy that the temperature aims at: a share of the most that the legal choices allow, or the entropy of "
       "each continuous value."},
      is_discrete ? 0.3f : -1, {-100, 1});
  // A uniform policy has the most entropy. A target beyond it would raise the temperature without end.
  keys.section.require(is_discrete ? sac.target_entropy >= 0 && sac.target_entropy < 1 : sac.target_entropy <= 0.6f,
                       "target_entropy",
                       is_discrete ? "must be a share from 0 to below 1, since these agents have choices"
                                   : "must be at most 0.6, since even uniform actions have only 0.69");
  return std::make_shared<Settings>(sac);
}

void set_defaults(Architecture& network, int /*central_state_size*/) {
  network.activation = kernels::Activation::kRelu;
  network.q_critics = 2;
  network.maximum_entropy = true;
}

const char* unmet_need(const Architecture& network) {
  return network.choices.size() <= (network.continuous_size > 0 ? 0 : 1) ? nullptr
                                                                         : "continuous actions or one discrete head";
}

}  // namespace

const Algorithm kSac{"sac", &set_defaults, &read, &unmet_need};

std::unique_ptr<Learner> Settings::make_learner(const LearnerContext& context) const {
  return SHOAL_DISPATCH(context.peers.backend, make_learner_on)(context, *this);
}

}  // namespace shoal::engine::sac
