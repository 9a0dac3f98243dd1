// The particle world that the MPE environments share, with mpe2's constants and order of integration.
#pragma once

#include <shoal/environment.h>

namespace shoal::mpe {

inline constexpr float kTimeStep = 0.1f;
inline constexpr float kDamping = 0.25f;
inline constexpr float kContactStiffness = 100.f;
inline constexpr float kContactMargin = 1e-3f;
inline constexpr float kDefaultAcceleration = 5.f;

/// None, -x, +x, -y, +y: one of them, or a weight for each.
inline ActionSpace move_space(bool continuous) {
  return continuous ? ActionSpace::continuous(5, 0, 1) : ActionSpace::discrete(5);
}

/// The direction that an agent's action pushes in.
SHOAL_FN auto push(const auto& agent, bool continuous) {
  const auto weight = [&](int move) {
    if (continuous) return agent.continuous_action(move);
    return agent.action() == move ? agent.real(1) : agent.real(0);
  };
  return Vector2{weight(2) - weight(1), weight(4) - weight(3)};
}

/// Adds the push of a body at `-offset` whose surface would touch ours at `touching`: a spring with a softplus onset.
template <Real F>
SHOAL_FN Vector2<F> add_contact(Vector2<F> force, Vector2<F> offset, float touching) {
  const float reach = touching + 20 * kContactMargin;  // farther out, the force is under 1e-9
  const auto in_reach = dot(offset, offset) < reach * reach;
  if (!any(in_reach)) return force;
  const F distance = shoal::max(length(offset), 1e-12f);
  const F overlap = touching - distance;
  const F onset = shoal::log(1.f + shoal::exp(shoal::abs(overlap) * (-1 / kContactMargin)));
  const F depth = shoal::max(overlap, 0.f) + kContactMargin * onset;
  return select(in_reach, force + offset * (kContactStiffness * depth / distance), force);
}

/// The position advances with the old velocity; damping and force then change the velocity.
SHOAL_FN void integrate(const auto& body, Field<Vec2> pos, Field<Vec2> vel, auto force) {
  const auto velocity = body.get(vel);
  body.set(pos, body.get(pos) + velocity * kTimeStep);
  body.set(vel, velocity * (1 - kDamping) + force * kTimeStep);
}

SHOAL_FN auto random_position(auto& entity) { return Vector2{entity.uniform(-1, 1), entity.uniform(-1, 1)}; }

}  // namespace shoal::mpe
