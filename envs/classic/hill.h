// The car and the valley of both mountain car tasks, after Moore (1990). The state is position and velocity.
#pragma once

#include "control.h"

namespace shoal::classic {

class Hill {
 public:
  static constexpr bool lockstep = true;

  SHOAL_FN void reset(auto& world) const {
    world.once([&](auto& env) {
      env.set(state_, 0, env.uniform(-0.6f, -0.4f));
      env.set(state_, 1, 0.f);
    });
  }

  SHOAL_FN void observe(auto& car) const {
    for (int i = 0; i < 2; ++i) car.observe(car.get(state_, i));
  }

 protected:
  Hill(Setup& setup, int time_limit, const ActionSpace& actions)
      : state_(declare_task(setup, time_limit, 2, actions, 2)),
        goal_velocity_(setup.real("goal_velocity", 0, {-1, 1}, "The least velocity that counts at the goal.")) {}

  /// Returns whether the car has arrived, which ends the episode.
  SHOAL_FN auto drive(const auto& car, auto thrust, float goal) const {
    constexpr float kWall = -1.2f;
    const auto pull = 0.0025f * shoal::cos(3.f * car.get(state_, 0));
    const auto moving = shoal::clamp(car.get(state_, 1) + (thrust - pull), -0.07f, 0.07f);
    const auto position = shoal::clamp(car.get(state_, 0) + moving, kWall, 0.6f);
    const auto velocity = position == kWall ? shoal::max(moving, 0.f) : moving;
    car.set(state_, 0, position);
    car.set(state_, 1, velocity);
    const auto arrived = position >= goal && velocity >= goal_velocity_;
    car.terminate(arrived);
    return arrived;
  }

 private:
  Field<float> state_;
  float goal_velocity_;
};

}  // namespace shoal::classic
