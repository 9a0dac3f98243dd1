#include "engine/algorithms/actor_critic_settings.h"

#include <fmt/format.h>

namespace shoal::engine {

void ActorCriticSettings::read_actor_critic_keys(const PolicyKeys& keys, const char* name) {
  Section& section = keys.section;
  Architecture& network = keys.network;
  section.require(!keys.learns || !kernels::NetworkShape(network).is_recurrent(), "algorithm",
                  fmt::format("is {}, which cannot train a recurrent layer; leave that out, or choose a learner "
                              "without critics of actions, such as ppo",
                              name));
  keys.read_central_critic();
  if (!keys.is_loaded) network.joint_actions = network.state_size > 0 ? keys.joint_action_size : 0;
  keys.network_switch({"twin_critics", "Whether there are two critics, of which the lesser gives the target."},
                      network.q_critics, 1, 2);
  read_common_keys(keys, 0, *this);
  critic_learning_rate =
      section.schedule(Key("critic_learning_rate", "Adam's step size for the critics.").by_default("`learning_rate`"),
                       0, {0, 10}, keys.budget);
  if (!section.has("critic_learning_rate")) {
    critic_learning_rate = adam.learning_rate;
    section.record("critic_learning_rate", {});
  }
  read_replay_keys(section, 256, 32, 0.005f);
  n_step = section.integer({"n_step", "The steps in a return."}, network.maximum_entropy ? 1 : 3, {1, 1000});
}

std::string ActorCriticSettings::describe(const Architecture& network) const {
  return fmt::format(", {} {}critic{}", network.q_critics > 1 ? "twin" : "one",
                     network.state_size > 0 ? "central " : "", network.q_critics > 1 ? "s" : "");
}

}  // namespace shoal::engine
