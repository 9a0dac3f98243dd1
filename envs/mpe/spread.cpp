// mpe2's simple_spread.
#include "physics.h"
#include "picture.h"

namespace shoal::mpe {
namespace {

class Spread {
 public:
  static constexpr const char* summary = "N agents cover N landmarks without colliding.";
  static constexpr bool lockstep = true;

  explicit Spread(Setup& setup)
      : count_(setup.integer("N", 3, {1, kMaxBodies}, "Agents, and landmarks.")),
        local_ratio_(setup.real("local_ratio", 0.5f, {0, 1}, "Weight of own collisions against the team's coverage.")),
        continuous_(read_continuous(setup)),
        ends_on_success_(setup.flag("terminate_on_success", false, "End once each landmark has an agent within 0.1.")),
        max_cycles_(read_max_cycles(setup)) {
    const int group = setup.group("agent", 6 * count_, move_space(continuous_));
    setup.add_agents(group, count_);
    setup.entity_set(group, {.first = 4, .count = count_, .size = 2});                   // the landmarks
    setup.entity_set(group, {.first = 4 + 2 * count_, .count = count_ - 1, .size = 2});  // the other agents
    setup.entity_set(group, {.first = 2 + 4 * count_, .count = count_ - 1, .size = 2});  // their messages
    bodies_ = Bodies(setup, count_);
    force_ = setup.per_agent<Vec2>("force", kScratch);
    gap_ = setup.per_entity<float>("gap", count_, kScratch);
  }

  SHOAL_FN void reset(auto& world) const { bodies_.scatter(world); }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) {
      const auto here = agent.get(bodies_.pos);
      auto force = push(agent, continuous_) * kDefaultAcceleration;
      for_others(agent, count_,
                 [&](int other) { force = add_contact(force, here - agent.get(bodies_.pos, other), kTouching); });
      agent.set(force_, force);
    });
    world.each_agent([&](auto& agent) { bodies_.integrate(agent, agent.get(force_)); });
    world.each(count_, [&](auto& landmark) {
      const auto here = landmark.get(bodies_.landmark_pos);
      auto nearest = landmark.real(kInfinity);
      for (int agent = 0; agent < count_; ++agent) {
        const auto offset = landmark.get(bodies_.pos, agent) - here;
        nearest = shoal::min(nearest, dot(offset, offset));
      }
      landmark.set(gap_, shoal::sqrt(nearest));
    });
    world.each_agent([&](auto& agent) { score(agent); });
  }

  SHOAL_FN void observe(auto& agent) const {
    agent.observe(agent.get(bodies_.vel));
    agent.observe(agent.get(bodies_.pos));
    bodies_.observe_landmarks(agent);
    bodies_.observe_others(agent, count_);
    for_others(agent, count_, [&](int) { agent.observe(Vec2{0, 0}); });  // their messages, which are always silent
  }

  void draw(Canvas& canvas) const {
    draw_floor(canvas);
    for (int id = 0; id < count_; ++id) draw_agent(canvas, bodies_, id, kTouching / 2, colours::kBlue);
    for (int id = 0; id < count_; ++id) draw_landmark(canvas, bodies_.landmark(canvas, id), 0.04f, colours::kYellow);
  }

 private:
  static constexpr float kTouching = 0.3f;  // twice an agent's radius
  static constexpr float kCaptureRadius = 0.1f;

  SHOAL_FN void score(auto& agent) const {
    auto total_gap = agent.real(0);
    auto widest_gap = agent.real(0);
    for (int landmark = 0; landmark < count_; ++landmark) {
      const auto gap = agent.get(gap_, landmark);
      total_gap += gap;
      widest_gap = shoal::max(widest_gap, gap);
    }
    const auto here = agent.get(bodies_.pos);
    auto collisions = agent.real(0);
    for_others(agent, count_, [&](int other) {
      const auto offset = here - agent.get(bodies_.pos, other);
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
  Bodies bodies_;
  Field<Vec2> force_;
  Field<float> gap_;  // from each landmark to its nearest agent
};

}  // namespace

SHOAL_ENVIRONMENT(Spread)

}  // namespace shoal::mpe
