// What Gymnasium's classic control tasks share: one agent, and a few numbers of state.
#pragma once

#include <shoal/environment.h>

namespace shoal::classic {

/// Declares the time limit, the agent and the state, and returns the state's field.
inline Field<float> declare_task(Setup& setup, int time_limit, int observation_size, const ActionSpace& actions,
                                 int state_size) {
  setup.time_limit(setup.integer("max_episode_steps", time_limit, {1, 1'000'000}, "Step limit."));
  setup.add_agents(setup.group("agent", observation_size, actions), 1);
  return setup.per_entity<float>("state", state_size);
}

/// Draws each value from [-reach, reach).
SHOAL_FN void start_near_zero(auto& world, Field<float> state, int size, float reach) {
  world.once([&](auto& env) {
    for (int i = 0; i < size; ++i) env.set(state, i, env.uniform(-reach, reach));
  });
}

}  // namespace shoal::classic
