// Gymnasium's Acrobot-v1, with the dynamics of Sutton and Barto's book. The state is both angles, then both rates.
#include "control.h"

namespace shoal::classic {
namespace {

/// Angular accelerations of two rods of unit length, mass and moment of inertia. In each pair x is the upper joint.
template <Real F>
SHOAL_FN Vector2<F> accelerations(Vector2<F> angles, Vector2<F> rates, F torque) {
  constexpr float kGravity = 9.8f;
  const Vector2<F> knee = unit_vector(angles.y);
  const F whole_inertia = 3.5f + knee.x;
  const F coupling = 1.25f + 0.5f * knee.x;
  const F lower_weight = 0.5f * kGravity * shoal::sin(angles.x + angles.y);
  const F upper_load =
      1.5f * kGravity * shoal::sin(angles.x) + lower_weight - knee.y * rates.y * (0.5f * rates.y + rates.x);
  const F share = coupling / whole_inertia;
  const F lower =
      (torque + share * upper_load - 0.5f * rates.x * rates.x * knee.y - lower_weight) / (1.25f - share * coupling);
  return {-(coupling * lower + upper_load) / whole_inertia, lower};
}

class Acrobot {
 public:
  static constexpr const char* summary = "Swing the tip of a two-link chain up, with a motor only at its middle.";
  static constexpr bool lockstep = true;

  explicit Acrobot(Setup& setup) : state_(declare_task(setup, 500, 6, ActionSpace::discrete(3), 4)) {}

  SHOAL_FN void reset(auto& world) const { start_near_zero(world, state_, 4, 0.1f); }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& chain) {
      Vector2 angles{chain.get(state_, 0), chain.get(state_, 1)};
      Vector2 rates{chain.get(state_, 2), chain.get(state_, 3)};
      advance(angles, rates, to_float(chain.action() - 1));
      chain.set(state_, 0, wrap_angle(angles.x));
      chain.set(state_, 1, wrap_angle(angles.y));
      chain.set(state_, 2, shoal::clamp(rates.x, -4 * kPi, 4 * kPi));
      chain.set(state_, 3, shoal::clamp(rates.y, -9 * kPi, 9 * kPi));

      const auto is_up = -shoal::cos(angles.x) - shoal::cos(angles.x + angles.y) > 1.f;
      chain.terminate(is_up);
      chain.reward(is_up ? chain.real(0) : chain.real(-1));
    });
  }

  SHOAL_FN void observe(auto& chain) const {
    for (int i = 0; i < 2; ++i) chain.observe(unit_vector(chain.get(state_, i)));
    for (int i = 2; i < 4; ++i) chain.observe(chain.get(state_, i));
  }

  void draw(Canvas& canvas) const {
    const float upper = canvas.get(state_, 0) - kPi / 2;  // both angles are 0 when it hangs
    const Vec2 knee = unit_vector(upper);
    const Vec2 tip = knee + unit_vector(upper + canvas.get(state_, 1));
    canvas.view({-2.3f, -2.3f}, {2.3f, 2.3f});
    canvas.rectangle({-2.3f, 1}, {2.3f, 2.3f}, colours::kGreen.faded(0.08f));
    canvas.line({-2.3f, 1}, {2.3f, 1}, 0.02f, colours::kGreen);
    canvas.line({0, 0}, knee, 0.14f, colours::kBlue);
    canvas.line(knee, tip, 0.14f, colours::kBlue);
    canvas.circle({0, 0}, 0.1f, colours::kWhite);
    canvas.circle(knee, 0.12f, colours::kYellow);
    canvas.circle(tip, 0.1f, tip.y > 1 ? colours::kGreen : colours::kWhite);
  }

 private:
  /// One step of the classical Runge-Kutta method.
  template <Real F>
  SHOAL_FN static void advance(Vector2<F>& angles, Vector2<F>& rates, F torque) {
    constexpr float kTimeStep = 0.2f;
    const Vector2<F> start_angles = angles;
    const Vector2<F> start_rates = rates;
    Vector2<F> trial_angles = angles;
    Vector2<F> trial_rates = rates;
    SHOAL_KEEP_LOOP
    for (int stage = 0; stage < 4; ++stage) {
      const Vector2<F> change = accelerations(trial_angles, trial_rates, torque);
      const float weight = kTimeStep * (stage == 0 || stage == 3 ? 1.f / 6 : 1.f / 3);
      angles = angles + trial_rates * weight;
      rates = rates + change * weight;
      const float reach = stage < 2 ? kTimeStep / 2 : kTimeStep;
      trial_angles = start_angles + trial_rates * reach;
      trial_rates = start_rates + change * reach;
    }
  }

  Field<float> state_;
};

}  // namespace

SHOAL_ENVIRONMENT(Acrobot)

}  // namespace shoal::classic
