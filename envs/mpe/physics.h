// The particle world that the MPE environments share, with mpe2's constants and order of integration.
#pragma once

#include <shoal/environment.h>

namespace shoal::mpe {

inline constexpr float kTimeStep = 0.1f;
inline constexpr float kDamping = 0.25f;
inline constexpr float kContactStiffness = 100.f;
inline constexpr float kContactMargin = 1e-3f;
inline constexpr float kDefaultAcceleration = 5.f;
inline constexpr int kMaxBodies = 10'000;  // of one kind

inline bool read_continuous(Setup& setup) {
  return setup.flag("continuous_actions", false, "A weight in [0, 1] for each move or word, in place of one of them.");
}

/// Also sets the time limit.
inline int read_max_cycles(Setup& setup) {
  const int steps = setup.integer("max_cycles", 25, {1, 1'000'000}, "Steps in an episode.");
  setup.time_limit(steps);
  return steps;
}

/// Visits every other agent. Unlike a loop that skips the agent itself, it keeps the threads of a warp in step.
SHOAL_FN void for_others(const auto& agent, int agents, const auto& visit) {
  for (int i = 0; i < agents - 1; ++i) visit(i < agent.id() ? i : i + 1);
}

/// None, -x, +x, -y, +y: one of them, or a weight for each.
inline ActionSpace move_space(bool continuous) {
  return continuous ? ActionSpace::continuous(5, 0, 1) : ActionSpace::discrete(5);
}

/// The direction that an agent's action pushes in. An action that also speaks is move + 5 * word.
SHOAL_FN auto push(const auto& agent, bool continuous, bool also_speaks = false) {
  const auto direction = [](const auto& weight) { return Vector2{weight(2) - weight(1), weight(4) - weight(3)}; };
  if (continuous) return direction([&](int move) { return agent.continuous_action(move); });
  const auto chosen = also_speaks ? agent.action() % 5 : agent.action();
  return direction([&](int move) { return chosen == move ? agent.real(1) : agent.real(0); });
}

/// Adds the contact force of a body at `-offset`, which touches at distance `touching`: a spring with a softplus onset.
template <Real F>
SHOAL_FN Vector2<F> add_contact(Vector2<F> force, Vector2<F> offset, float touching) {
  const float reach = touching + 20 * kContactMargin;  // farther out, the force is under 1e-9
  const auto in_reach = dot(offset, offset) < reach * reach;
  if (!any(in_reach)) return force;
  const F distance = shoal::max(length(offset), 1e-12f);
  const F overlap = touching - distance;
  F depth = shoal::max(overlap, 0.f);
  if (any(in_reach && overlap < 18 * kContactMargin)) {  // any deeper, the onset rounds to 0
    depth += kContactMargin * shoal::log(1.f + shoal::exp(shoal::abs(overlap) * (-1 / kContactMargin)));
  }
  return select(in_reach, force + offset * (kContactStiffness * depth / distance), force);
}

SHOAL_FN auto random_position(auto& entity, float reach = 1) {
  return Vector2{entity.uniform(-reach, reach), entity.uniform(-reach, reach)};
}

/// Where the agents and the landmarks are.
struct Bodies {
  Bodies() = default;
  Bodies(Setup& setup, int landmarks)
      : pos(setup.per_agent<Vec2>("pos")),
        vel(setup.per_agent<Vec2>("vel")),
        landmark_pos(setup.per_entity<Vec2>("landmark_pos", landmarks)),
        landmarks(landmarks) {}

  SHOAL_FN void scatter(auto& world, float landmark_reach = 1) const {
    world.each_agent([&](auto& agent) {
      agent.set(pos, random_position(agent));
      agent.set(vel, Vec2{0, 0});
    });
    world.each(landmarks,
               [&](auto& landmark) { landmark.set(landmark_pos, random_position(landmark, landmark_reach)); });
  }

  /// The position advances with the old velocity; damping and force then change the velocity.
  SHOAL_FN void integrate(const auto& agent, auto force) const {
    const auto velocity = agent.get(vel);
    agent.set(pos, agent.get(pos) + velocity * kTimeStep);
    agent.set(vel, velocity * (1 - kDamping) + force * kTimeStep);
  }

  /// `index` comes from state, which a program can set to anything.
  SHOAL_FN auto landmark(const auto& entity, auto index) const {
    return entity.get(landmark_pos, shoal::clamp(index, 0, landmarks - 1));
  }

  SHOAL_FN void observe_landmarks(auto& agent) const {
    const auto here = agent.get(pos);
    for (int landmark = 0; landmark < landmarks; ++landmark) agent.observe(agent.get(landmark_pos, landmark) - here);
  }

  SHOAL_FN void observe_others(auto& agent, int agents) const {
    const auto here = agent.get(pos);
    for_others(agent, agents, [&](int other) { agent.observe(agent.get(pos, other) - here); });
  }

  Field<Vec2> pos, vel, landmark_pos;
  int landmarks = 0;
};

}  // namespace shoal::mpe
