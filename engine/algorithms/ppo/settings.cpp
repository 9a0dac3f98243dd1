#include "engine/algorithms/ppo/settings.h"

namespace shoal::engine::ppo {
namespace {

enum Variant { kPlain, kCentral, kSingleUpdate };

void read_network(const PolicyKeys& keys, bool is_mappo) {
  Architecture& network = keys.network;
  keys.section.require(!is_mappo || !keys.learns || network.state_size > 0 || keys.section.has("central_critic"),
                       "algorithm", "is mappo, but the loaded policy has no central critic; choose ppo");
  keys.read_central_critic();
  keys.network_switch(
      {"state_only_critic", "Whether a central critic gets the agent's id in place of its observation."},
      network.critic_ids, 0, keys.agents);
  keys.section.require(network.critic_ids == 0 || network.state_size > 0, "state_only_critic", "needs central_critic");
  keys.network_flag(
      {"normalize_values", "Whether the critic learns its targets in units of their recent mean and spread."},
      network.normalize_values);
  keys.network_flag({"shared_layers", "Whether the actor and the critic share their hidden layers."},
                    network.shared_layers);
  keys.section.require(!network.shared_layers || network.state_size == 0, "shared_layers",
                       "would show the actor a central critic's inputs; turn it or central_critic off");
}

template <Variant kVariant>
std::shared_ptr<const LearnerSettings> read(const PolicyKeys& keys) {
  constexpr bool kIsA2c = kVariant == kSingleUpdate;
  Section& section = keys.section;
  const bool continuous = keys.network.continuous_size > 0;
  Settings ppo;
  ppo.is_mappo = kVariant == kCentral;
  read_network(keys, ppo.is_mappo);
  read_common_keys(keys, 0.5f, ppo);
  ppo.clip = {{{0, 1e30}}};
  if (!kIsA2c) {
    read_epoch_keys(section, ppo.epochs, ppo.minibatches);
    ppo.clip = section.schedule({"clip", "How far from 1 the probability ratio counts."}, 0.2f, {0, 1e6f}, keys.budget);
    ppo.value_clip = section.real(
        {"value_clip", "How far from its value in the rollout the critic's value counts; 0 turns clipping off."}, 0,
        {0, 1e9f});
  }
  ppo.bptt_steps = section.integer(
      {"bptt_steps", "The steps that a recurrent network's gradient flows back through; 0 is the whole rollout."}, 0,
      {0, 1'000'000});
  ppo.separate_gradient_clips = section.flag(
      {"separate_gradient_clips", "Whether `max_gradient_norm` applies to the actor and to the critic separately."},
      false);
  section.require(!ppo.separate_gradient_clips || !keys.network.shared_layers, "separate_gradient_clips",
                  "cannot tell the actor from the critic while shared_layers is on; turn one of them off");
  ppo.lambda = section.real({"gae_lambda", "The λ of generalised advantage estimation."}, kIsA2c ? 1 : 0.95f, {0, 1});
  ppo.entropy_weight = section.schedule({"entropy_weight", "The weight of the entropy bonus."},
                                        keys.network.choices.empty() ? 0 : 0.01f, {0, 1000}, keys.budget);
  ppo.value_weight = section.schedule({"value_weight", "The weight of half the critic's squared error."}, 0.5f,
                                      {0, 1000}, keys.budget);
  ppo.normalize_advantages =
      section.flag({"normalize_advantages", "Whether advantages are standardised over the whole rollout."}, !kIsA2c);
  if (continuous) {
    ppo.initial_constant = section.real(
        {"initial_std", "The standard deviation of new weights' continuous actions, as a share of half their range."},
        0.5f, {1e-3f, 100});
  } else {
    section.rule_out("initial_std", "is for continuous actions");
  }
  ppo.magnet_weight = section.real(
      {"magnet_weight",
       "The reward that a decision loses for each nat of divergence from the [magnet](self-play.md#the-magnet)."},
      0, {0, 1e6f});
  section.require(ppo.magnet_weight == 0 || !continuous, "magnet_weight", "needs discrete actions");
  ppo.magnet_rate = section.real(
      {"magnet_rate", "How far the magnet moves towards the policy in each iteration.", Key::kNoted}, 0.01f, {0, 1});
  ppo.failures_per_success =
      section.real({"failures_per_success",
                    "[Thins out](learners.md#ppo-mappo-and-a2c) the environments that reach no goal; 0 keeps all."},
                   0, {0, 1e9f});
  ppo.bootstrap_time_limit =
      section.flag({"bootstrap_time_limit", "With `false`, the time limit counts as the end of the game."}, true);
  return std::make_shared<Settings>(ppo);
}

void keep_defaults(Architecture& /*network*/, int /*central_state_size*/) {}

void centralise(Architecture& network, int central_state_size) {
  network.state_size = central_state_size;
  network.normalize_values = true;
}

}  // namespace

const Algorithm kPpo{.name = "ppo", .set_defaults = &keep_defaults, .read = &read<kPlain>, .takes_turns = true};
const Algorithm kMappo{.name = "mappo", .set_defaults = &centralise, .read = &read<kCentral>, .takes_turns = true};
const Algorithm kA2c{.name = "a2c", .set_defaults = &keep_defaults, .read = &read<kSingleUpdate>, .takes_turns = true};

std::unique_ptr<Learner> Settings::make_learner(const LearnerContext& context) const {
  return SHOAL_DISPATCH(context.peers.backend, make_learner_on)(context, *this);
}

void Settings::add_load(const kernels::NetworkShape& shape, kernels::Frames frames, kernels::NetworkLoad& load) const {
  load.steps = frames.steps;
  load.final_frames = frames.finals;
  load.sequence_steps = !shape.is_recurrent() ? 1 : bptt_steps > 0 ? std::min(bptt_steps, frames.steps) : frames.steps;
  load.minibatch_size =
      kernels::divide_up(shape.is_recurrent() ? load.sequences() : load.active_samples(), minibatches);
}

std::string Settings::describe(const Architecture& network) const {
  const std::string critic = network.state_size > 0 ? ", central critic" : is_mappo ? ", no central critic" : "";
  return (network.shared_layers ? ", shared layers" : "") + critic;
}

}  // namespace shoal::engine::ppo
