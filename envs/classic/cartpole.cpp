// Gymnasium's CartPole-v1, after Barto, Sutton and Anderson (1983). The state is x, its rate, the angle and its rate.
#include "control.h"

namespace shoal::classic {
namespace {

class CartPole {
 public:
  static constexpr const char* summary = "Push a cart left or right to keep a pole upright.";
  static constexpr bool lockstep = true;

  explicit CartPole(Setup& setup)
      : state_(declare_task(setup, 500, 4, ActionSpace::discrete(2), 4)),
        only_failure_counts_(
            setup.flag("sutton_barto_reward", false, "Pay -1 for failing, in place of 1 for each step.")) {}

  SHOAL_FN void reset(auto& world) const { start_near_zero(world, state_, 4, 0.05f); }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& cart) {
      const auto speed = cart.get(state_, 1);
      const auto spin = cart.get(state_, 3);
      const auto lean = unit_vector(cart.get(state_, 2));
      const auto force = cart.action() == 1 ? cart.real(kForce) : cart.real(-kForce);
      const auto shove = (force + kPoleMass * kHalfPole * spin * spin * lean.y) * (1 / kMass);
      const auto spin_rate =
          (kGravity * lean.y - lean.x * shove) / (kHalfPole * (4.f / 3 - kPoleMass / kMass * lean.x * lean.x));
      const auto x = cart.get(state_, 0) + kTimeStep * speed;
      const auto angle = cart.get(state_, 2) + kTimeStep * spin;
      cart.set(state_, 0, x);
      cart.set(state_, 1, speed + kTimeStep * (shove - kPoleMass * kHalfPole / kMass * spin_rate * lean.x));
      cart.set(state_, 2, angle);
      cart.set(state_, 3, spin + kTimeStep * spin_rate);

      const auto failed = shoal::abs(x) > 2.4f || shoal::abs(angle) > 12 * kPi / 180;
      cart.terminate(failed);
      cart.reward(!only_failure_counts_ ? cart.real(1) : failed ? cart.real(-1) : cart.real(0));
    });
  }

  SHOAL_FN void observe(auto& cart) const {
    for (int i = 0; i < 4; ++i) cart.observe(cart.get(state_, i));
  }

  void draw(Canvas& canvas) const {
    const Vec2 hinge{canvas.get(state_, 0), 0.3f};
    const Vec2 tip = hinge + unit_vector(kPi / 2 - canvas.get(state_, 2)) * (2 * kHalfPole);
    canvas.view({-2.8f, -0.6f}, {2.8f, 1.9f});
    canvas.rectangle({-2.8f, -0.6f}, {2.8f, 0}, colours::kWhite.faded(0.06f));
    canvas.line({-2.4f, 0}, {2.4f, 0}, 0.02f, colours::kGrey);
    for (const float end : {-2.4f, 2.4f}) canvas.line({end, -0.1f}, {end, 0.1f}, 0.03f, colours::kRed);
    canvas.rectangle(hinge - Vec2{0.3f, 0.22f}, hinge + Vec2{0.3f, 0.04f}, colours::kBlue);
    for (const float axle : {-0.18f, 0.18f}) canvas.circle({hinge.x + axle, 0.08f}, 0.07f, colours::kWhite);
    canvas.line(hinge, tip, 0.08f, colours::kYellow);
    canvas.circle(hinge, 0.05f, colours::kWhite);
  }

 private:
  static constexpr float kGravity = 9.8f, kMass = 1.1f, kPoleMass = 0.1f, kHalfPole = 0.5f;
  static constexpr float kForce = 10, kTimeStep = 0.02f;

  Field<float> state_;
  bool only_failure_counts_;
};

}  // namespace

SHOAL_ENVIRONMENT(CartPole)

}  // namespace shoal::classic
