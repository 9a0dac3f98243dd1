// mpe2's simple_spread.
#include <shoal/environment.h>

#include "physics.h"

namespace shoal::mpe {
namespace {

class Spread {
 public:
  static constexpr const char* summary = "N agents cover N landmarks without colliding.";
  static constexpr bool lockstep = true;

  explicit Spread(Setup& setup)
      : count_(setup.integer("N", 3, {1, 10'000}, "Agents, and landmarks.")),
        local_ratio_(setup.real("local_ratio", 0.5f, {0, 1}, "Weight of own collisions against the team's coverage.")),
        continuous_(setup.flag("continuous_actions", false, "Five weights in [0, 1] in place of one of five moves.")),
        ends_on_success_(setup.flag("terminate_on_success", false, "End once each landmark has an agent within 0.1.")),
        max_cycles_(setup.integer("max_cycles", 25, {1, 1'000'000}, "Steps in an episode.")) {
    setup.time_limit(max_cycles_);
    setup.add_agents(setup.group("agent", 6 * count_, move_space(continuous_)), count_);
    pos_ = setup.per_agent<Vec2>("pos");
    vel_ = setup.per_agent<Vec2>("vel");
    landmark_pos_ = setup.per_entity<Vec2>(count_, "landmark_pos");
    force_ = setup.per_agent<Vec2>();
    gap_ = setup.per_entity<float>(count_);
  }

  SHOAL_FN void reset(auto& world) const {
    world.each_agent([&](auto& agent) {
      agent.set(pos_, random_position(agent));
      agent.set(vel_, Vec2{0, 0});
      agent.set(landmark_pos_, random_position(agent));
    });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) {
      const auto here = agent.get(pos_);
      auto force = push(agent, continuous_) * kDefaultAcceleration;
      for_others(agent, [&](int other) { force = add_contact(force, here - agent.get(pos_, other), kTouching); });
      agent.set(force_, force);
    });
    world.each_agent([&](auto& agent) { integrate(agent, pos_, vel_, agent.get(force_)); });
    world.each(count_, [&](auto& landmark) {
      const auto here = landmark.get(landmark_pos_);
      auto nearest = landmark.real(kInfinity);
      for (int agent = 0; agent < count_; ++agent) {
        const auto offset = landmark.get(pos_, agent) - here;
        nearest = shoal::min(nearest, dot(offset, offset));
      }
      landmark.set(gap_, shoal::sqrt(nearest));
    });
    world.each_agent([&](auto& agent) { score(agent); });
  }

  SHOAL_FN void observe(auto& agent) const {
    const auto here = agent.get(pos_);
    agent.observe(agent.get(vel_));
    agent.observe(here);
    for (int landmark = 0; landmark < count_; ++landmark) agent.observe(agent.get(landmark_pos_, landmark) - here);
    for_others(agent, [&](int other) { agent.observe(agent.get(pos_, other) - here); });
    for_others(agent, [&](int) { agent.observe(Vec2{0, 0}); });  // their messages: here they never speak
  }

 private:
  static constexpr float kTouching = 0.3f;  // twice an agent's radius
  static constexpr float kCaptureRadius = 0.1f;

  /// Every thread of a warp makes the same number of calls, which skipping oneself in a loop over all would not.
  SHOAL_FN void for_others(const auto& agent, const auto& visit) const {
    for (int i = 0; i < count_ - 1; ++i) visit(i < agent.id() ? i : i + 1);
  }

  SHOAL_FN void score(auto& agent) const {
    auto total_gap = agent.real(0);
    auto widest_gap = agent.real(0);
    for (int landmark = 0; landmark < count_; ++landmark) {
      const auto gap = agent.get(gap_, landmark);
      total_gap += gap;
      widest_gap = shoal::max(widest_gap, gap);
    }
    const auto here = agent.get(pos_);
    auto collisions = agent.real(0);
    for_others(agent, [&](int other) {
      const auto offset = here - agent.get(pos_, other);
      collisions = dot(offset, offset) < kTouching * kTouching ? collisions + 1.f : collisions;
    });
    agent.reward(-total_gap * (1 - local_ratio_) - collisions * local_ratio_);
    // On the last step mpe2 reports only the truncation.
    if (ends_on_success_) agent.terminate(widest_gap < kCaptureRadius && agent.time() < max_cycles_);
  }

  int count_;
  float local_ratio_;
  bool continuous_;
  bool ends_on_success_;
  int max_cycles_;
  Field<Vec2> pos_, vel_, landmark_pos_, force_;
  Field<float> gap_;  // from each landmark to its nearest agent
};

}  // namespace

SHOAL_ENVIRONMENT(Spread)

}  // namespace shoal::mpe
