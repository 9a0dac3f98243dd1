#include "engine/algorithms/ddpg/settings.h"

#include <fmt/format.h>

namespace shoal::engine::ddpg {
namespace {

enum Variant { kPlain, kTwinDelayed, kMultiAgent };

void read_noise(const PolicyKeys& keys, bool is_td3, Settings& ddpg) {
  Section& section = keys.section;
  if (keys.learns && !keys.network.choices.empty()) {
    for (const char* key : {"noise", "noise_std", "noise_theta", "smoothing_std", "smoothing_clip"})
      section.rule_out(key, "is for continuous actions");
    return;
  }
  const bool is_correlated =
      section.choice({"noise", "The noise that explores."}, 0, {"gaussian", "ornstein_uhlenbeck"}) == 1;
  ddpg.noise_std = section.schedule(
      {"noise_std", "The standard deviation of each step's new noise, as a share of half the actions' range."}, 0.2f,
      {0, 100}, keys.budget);
  ddpg.smoothing_std =
      section.real({"smoothing_std", "The standard deviation of the noise on the target actor's action."},
                   is_td3 ? 0.2f : 0, {0, 100});
  ddpg.smoothing_clip = section.real({"smoothing_clip", "The bound of that noise."}, 0.5f, {0, 100});
  if (!is_correlated) return section.rule_out("noise_theta", "needs `noise: ornstein_uhlenbeck`");
  ddpg.noise_theta =
      section.real({"noise_theta", "The share of Ornstein-Uhlenbeck noise that fades in a step."}, 0.15f, {0, 1});
}

template <Variant kVariant>
std::shared_ptr<const LearnerSettings> read(const PolicyKeys& keys) {
  Settings ddpg;
  ddpg.read_actor_critic_keys(keys, std::array{kDdpg, kTd3, kMaddpg}[kVariant].name);
  ddpg.policy_delay =
      keys.section.integer({"policy_delay", "The critics' updates for each of the actor's. It must divide `updates`."},
                           kVariant == kTwinDelayed ? 2 : 1, {1, 10'000});
  keys.section.require(ddpg.updates % ddpg.policy_delay == 0, "updates",
                       fmt::format("must be a multiple of policy_delay, which is {}", ddpg.policy_delay));
  read_noise(keys, kVariant == kTwinDelayed, ddpg);
  return std::make_shared<Settings>(ddpg);
}

template <Variant kVariant>
void set_defaults(Architecture& network, int central_state_size) {
  network.activation = kernels::Activation::kRelu;
  network.q_critics = kVariant == kTwinDelayed ? 2 : 1;
  network.state_size = kVariant == kMultiAgent ? central_state_size : 0;
}

const char* unmet_need(const Architecture& network) { return network.choices.empty() ? nullptr : "continuous actions"; }

}  // namespace

const Algorithm kDdpg{"ddpg", &set_defaults<kPlain>, &read<kPlain>, &unmet_need};
const Algorithm kTd3{"td3", &set_defaults<kTwinDelayed>, &read<kTwinDelayed>, &unmet_need};
const Algorithm kMaddpg{"maddpg", &set_defaults<kMultiAgent>, &read<kMultiAgent>};

std::unique_ptr<Learner> Settings::make_learner(const LearnerContext& context) const {
  return SHOAL_DISPATCH(context.peers.backend, make_learner_on)(context, *this);
}

std::string Settings::describe(const Architecture& network) const {
  return fmt::format("{}, policy delay {}", ActorCriticSettings::describe(network), policy_delay);
}

}  // namespace shoal::engine::ddpg
