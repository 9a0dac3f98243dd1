#include "engine/algorithms/ddpg/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace shoal::engine::ddpg {
namespace {

void expect_learnable(const PolicyKeys& keys, const char* name) {
  keys.section.require(keys.network.choices.empty(), "algorithm",
                       fmt::format("is {}, which needs continuous actions; these agents have choices [{}]", name,
                                   fmt::join(keys.network.choices, ", ")));
  keys.section.require(!kernels::NetworkShape(keys.network).is_recurrent(), "algorithm",
                       fmt::format("is {}, which cannot train a recurrent layer; leave that out, or choose ppo", name));
}

void read_noise(Section& section, std::int64_t budget, Settings& ddpg) {
  const bool is_correlated =
      section.choice({"noise", "The noise that explores."}, 0, {"gaussian", "ornstein_uhlenbeck"}) == 1;
  ddpg.noise_std = section.schedule(
      {"noise_std", "The standard deviation of each step's new noise, as a share of half the actions' range."}, 0.2f,
      {0, 100}, budget);
  if (!is_correlated) return section.rule_out("noise_theta", "needs `noise: ornstein_uhlenbeck`");
  ddpg.noise_theta =
      section.real({"noise_theta", "The share of Ornstein-Uhlenbeck noise that fades in a step."}, 0.15f, {0, 1});
}

template <bool kIsTd3>
std::shared_ptr<const LearnerSettings> read(const PolicyKeys& keys) {
  Section& section = keys.section;
  if (keys.learns) expect_learnable(keys, kIsTd3 ? "td3" : "ddpg");
  Settings ddpg;
  keys.network_switch({"twin_critics", "Whether there are two critics, of which the lesser gives the target."},
                      keys.network.q_critics, 1, 2);
  read_common_keys(keys, 0, ddpg);
  ddpg.critic_learning_rate =
      section.schedule(Key("critic_learning_rate", "Adam's step size for the critics.").by_default("`learning_rate`"),
                       0, {0, 10}, keys.budget);
  if (!section.has("critic_learning_rate")) {
    ddpg.critic_learning_rate = ddpg.adam.learning_rate;
    section.record("critic_learning_rate", {});
  }
  ddpg.replay_size = section.integer({"replay_size", "The agent steps that the buffer keeps, over all shards."},
                                     1'000'000, {1, 1'000'000'000});
  ddpg.batch_size =
      section.integer({"batch_size", "The transitions drawn for an update, over all shards."}, 256, {1, 1 << 24});
  ddpg.updates = section.integer(
      {"updates", "The critics' updates in each iteration. It must be a multiple of `policy_delay`."}, 32, {1, 10'000});
  ddpg.warmup_steps = section.long_integer(
      {"warmup_steps", "The env steps of random actions before any update, rounded up to whole iterations."}, 10'000,
      {0, 1'000'000'000'000'000});
  ddpg.n_step = section.integer({"n_step", "The steps in a return."}, 3, {1, 1000});
  ddpg.tau =
      section.real({"tau", "How far the target networks move towards the learned ones after each update of the actor."},
                   0.005f, {0, 1});
  read_noise(section, keys.budget, ddpg);
  ddpg.policy_delay = section.integer({"policy_delay", "The critics' updates for each update of the actor."},
                                      kIsTd3 ? 2 : 1, {1, 10'000});
  ddpg.smoothing_std =
      section.real({"smoothing_std", "The standard deviation of the noise on the target actor's action."},
                   kIsTd3 ? 0.2f : 0, {0, 100});
  ddpg.smoothing_clip = section.real({"smoothing_clip", "The bound of that noise."}, 0.5f, {0, 100});
  section.require(ddpg.updates % ddpg.policy_delay == 0, "updates",
                  fmt::format("must be a multiple of policy_delay, which is {}", ddpg.policy_delay));
  return std::make_shared<Settings>(ddpg);
}

template <int kCritics>
void set_defaults(Architecture& network, int /*central_state_size*/) {
  network.activation = kernels::Activation::kRelu;
  network.q_critics = kCritics;
}

}  // namespace

const Algorithm kDdpg{"ddpg", &set_defaults<1>, &read<false>};
const Algorithm kTd3{"td3", &set_defaults<2>, &read<true>};

std::unique_ptr<Learner> Settings::make_learner(const LearnerContext& context) const {
  return SHOAL_DISPATCH(context.peers.backend, make_learner_on)(context, *this);
}

std::string Settings::describe(const Architecture& network) const {
  return fmt::format(", {}, policy delay {}", network.q_critics > 1 ? "twin critics" : "one critic", policy_delay);
}

}  // namespace shoal::engine::ddpg
