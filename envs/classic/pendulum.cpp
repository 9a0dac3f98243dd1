// Gymnasium's Pendulum-v1. The state is the angle from upright, which is never wrapped, and its rate.
#include "control.h"

namespace shoal::classic {
namespace {

class Pendulum {
 public:
  static constexpr const char* summary = "Swing a pendulum up with a weak motor, and hold it there.";
  static constexpr bool lockstep = true;

  explicit Pendulum(Setup& setup)
      : state_(declare_task(setup, 200, 3, ActionSpace::continuous(1, -2, 2), 2)),
        gravity_(setup.real("g", 10, {-1000, 1000}, "Gravity.")) {}

  SHOAL_FN void reset(auto& world) const {
    world.once([&](auto& env) {
      env.set(state_, 0, env.uniform(-kPi, kPi));
      env.set(state_, 1, env.uniform(-1, 1));
    });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& rod) {
      const auto angle = rod.get(state_, 0);
      const auto spin = rod.get(state_, 1);
      const auto torque = rod.continuous_action(0);
      const auto tilt = wrap_angle(angle);
      rod.reward(-(tilt * tilt + 0.1f * spin * spin + 0.001f * torque * torque));
      const auto new_spin =
          shoal::clamp(spin + (1.5f * gravity_ * shoal::sin(angle) + 3.f * torque) * kTimeStep, -8.f, 8.f);
      rod.set(state_, 0, angle + new_spin * kTimeStep);
      rod.set(state_, 1, new_spin);
    });
  }

  SHOAL_FN void observe(auto& rod) const {
    rod.observe(unit_vector(rod.get(state_, 0)));
    rod.observe(rod.get(state_, 1));
  }

 private:
  static constexpr float kTimeStep = 0.05f;

  Field<float> state_;
  float gravity_;
};

}  // namespace

SHOAL_ENVIRONMENT(Pendulum)

}  // namespace shoal::classic
