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

  void draw(Canvas& canvas) const {
    constexpr int kSegments = 60;
    canvas.view({kWall, -0.05f}, {kEnd, 1.25f});
    std::vector<Vec2> ground{{kEnd, -0.05f}, {kWall, -0.05f}};
    for (int i = 0; i <= kSegments; ++i) ground.push_back(road(kWall + (kEnd - kWall) * to_float(i) / kSegments));
    canvas.polygon(ground, colours::kGreen.faded(0.22f));

    const Vec2 flag = road(goal_) + Vec2{0, 0.18f};
    canvas.polygon({flag, flag + Vec2{0.09f, -0.035f}, flag - Vec2{0, 0.07f}}, colours::kYellow);
    canvas.line(road(goal_), flag, 0.008f, colours::kWhite);

    const float x = canvas.get(state_, 0);
    const Vec2 ahead = unit_vector(shoal::atan2(road(x + 0.05f).y - road(x - 0.05f).y, 0.1f));
    const auto on_car = [&](float along, float up) { return road(x) + ahead * along + Vec2{-ahead.y, ahead.x} * up; };
    canvas.polygon({on_car(-0.08f, 0.025f), on_car(0.08f, 0.025f), on_car(0.08f, 0.06f), on_car(0.04f, 0.068f),
                    on_car(0.02f, 0.1f), on_car(-0.055f, 0.1f), on_car(-0.08f, 0.065f)},
                   colours::kBlue);
    for (const float axle : {-0.045f, 0.045f}) canvas.circle(on_car(axle, 0.022f), 0.02f, colours::kWhite);
  }

 protected:
  Hill(Setup& setup, int time_limit, const ActionSpace& actions, float goal)
      : state_(declare_task(setup, time_limit, 2, actions, 2)),
        goal_(goal),
        goal_velocity_(setup.real("goal_velocity", 0, {-1, 1}, "The least velocity that counts at the goal.")) {}

  /// Returns whether the car has arrived, which ends the episode.
  SHOAL_FN auto drive(const auto& car, auto thrust) const {
    const auto pull = 0.0025f * shoal::cos(3.f * car.get(state_, 0));
    const auto moving = shoal::clamp(car.get(state_, 1) + (thrust - pull), -0.07f, 0.07f);
    const auto position = shoal::clamp(car.get(state_, 0) + moving, kWall, kEnd);
    const auto velocity = position == kWall ? shoal::max(moving, 0.f) : moving;
    car.set(state_, 0, position);
    car.set(state_, 1, velocity);
    const auto arrived = position >= goal_ && velocity >= goal_velocity_;
    car.terminate(arrived);
    return arrived;
  }

 private:
  static constexpr float kWall = -1.2f, kEnd = 0.6f;

  static Vec2 road(float x) { return {x, 0.55f + 0.45f * shoal::sin(3 * x)}; }

  Field<float> state_;
  float goal_, goal_velocity_;
};

}  // namespace shoal::classic
