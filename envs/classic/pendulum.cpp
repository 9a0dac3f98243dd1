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

  void draw(Canvas& canvas) const {
    const auto tip = [&](float steps_ago) {
      return unit_vector(kPi / 2 + canvas.get(state_, 0) - steps_ago * kTimeStep * canvas.get(state_, 1));
    };
    canvas.view({-1.35f, -1.35f}, {1.35f, 1.35f});
    canvas.circle({0, 0}, 1, colours::kWhite.faded(0.05f));
    canvas.circle({0, 1}, 0.19f, colours::kGreen.faded(0.25f));
    for (const float steps_ago : {1.5f, 1.f, 0.5f}) canvas.circle(tip(steps_ago), 0.12f, colours::kYellow.faded(0.15f));
    canvas.line({0, 0}, tip(0), 0.07f, colours::kBlue);
    canvas.circle(tip(0), 0.13f, colours::kYellow);
    canvas.circle({0, 0}, 0.06f, colours::kWhite);
  }

 private:
  static constexpr float kTimeStep = 0.05f;

  Field<float> state_;
  float gravity_;
};

}  // namespace

SHOAL_ENVIRONMENT(Pendulum)

}  // namespace shoal::classic
