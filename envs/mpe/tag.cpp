// mpe2's simple_tag.
#include "physics.h"
#include "picture.h"

namespace shoal::mpe {
namespace {

class Tag {
 public:
  static constexpr const char* summary = "Slow adversaries chase quick agents among obstacles.";
  static constexpr bool lockstep = true;

  explicit Tag(Setup& setup)
      : prey_(setup.integer("num_good", 1, {0, kMaxBodies}, "Agents that flee. They have the last ids.")),
        chasers_(setup.integer("num_adversaries", 3, {0, kMaxBodies}, "Agents that chase.")),
        continuous_(read_continuous(setup)),
        ends_on_success_(setup.flag("terminate_on_success", false, "End once every good agent is being touched.")),
        max_cycles_(read_max_cycles(setup)) {
    const int obstacles = setup.integer("num_obstacles", 2, {0, kMaxBodies}, "Discs that stand still.");
    setup.require(agents() > 0, "num_good", "must not be 0 when num_adversaries is");
    const int seen = 4 + 2 * obstacles + 2 * (agents() - 1) + 2 * prey_;
    if (chasers_ > 0) setup.add_agents(setup.group("adversary", seen, move_space(continuous_)), chasers_);
    if (prey_ > 0) setup.add_agents(setup.group("agent", seen - 2, move_space(continuous_)), prey_);
    bodies_ = Bodies(setup, obstacles);
    force_ = setup.per_agent<Vec2>("force", kScratch);
    touches_ = setup.per_entity<int>("touches", prey_, kScratch);
    caught_ = setup.metric("touches", "Steps on which an adversary touched a good agent, over all such pairs.");
  }

  SHOAL_FN void reset(auto& world) const { bodies_.scatter(world, 0.9f); }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) { agent.set(force_, force_on(agent)); });
    world.each_agent([&](auto& agent) {
      bodies_.integrate(agent, agent.get(force_));
      agent.set(bodies_.vel, limit_length(agent.get(bodies_.vel), chases(agent.id()) ? 1.f : 1.3f));
    });
    world.each(prey_, [&](auto& prey) {
      const auto here = prey.get(bodies_.pos, chasers_ + prey.id());
      auto touches = prey.integer(0);
      for (int chaser = 0; chaser < chasers_; ++chaser) {
        const auto offset = prey.get(bodies_.pos, chaser) - here;
        touches = dot(offset, offset) < kReach * kReach ? touches + 1 : touches;
      }
      prey.set(touches_, touches);
    });
    world.each_agent([&](auto& agent) { score(agent); });
  }

  SHOAL_FN void observe(auto& agent) const {
    agent.observe(agent.get(bodies_.vel));
    agent.observe(agent.get(bodies_.pos));
    bodies_.observe_landmarks(agent);
    bodies_.observe_others(agent, agents());
    for (int other = chasers_; other < agents(); ++other) {
      if (other != agent.id()) agent.observe(agent.get(bodies_.vel, other));
    }
  }

  void draw(Canvas& canvas) const {
    draw_floor(canvas);
    for (int id = 0; id < bodies_.landmarks; ++id) {
      canvas.circle(bodies_.landmark(canvas, id), kObstacleRadius, colours::kGrey.faded(0.5f));
    }
    for (int id = 0; id < agents(); ++id) {
      draw_agent(canvas, bodies_, id, radius(id), chases(id) ? colours::kRed : colours::kGreen);
    }
  }

 private:
  static constexpr float kChaserRadius = 0.075f, kPreyRadius = 0.05f, kObstacleRadius = 0.2f;
  static constexpr float kReach = kChaserRadius + kPreyRadius;
  static constexpr float kPrize = 10;

  SHOAL_FN int agents() const { return chasers_ + prey_; }
  SHOAL_FN bool chases(int id) const { return id < chasers_; }
  SHOAL_FN float radius(int id) const { return chases(id) ? kChaserRadius : kPreyRadius; }

  SHOAL_FN auto force_on(const auto& agent) const {
    const int id = agent.id();
    const auto here = agent.get(bodies_.pos);
    auto force = push(agent, continuous_) * (chases(id) ? 3.f : 4.f);
    for_others(agent, agents(), [&](int other) {
      force = add_contact(force, here - agent.get(bodies_.pos, other), radius(id) + radius(other));
    });
    for (int obstacle = 0; obstacle < bodies_.landmarks; ++obstacle) {
      force = add_contact(force, here - agent.get(bodies_.landmark_pos, obstacle), radius(id) + kObstacleRadius);
    }
    return force;
  }

  template <Real F>
  SHOAL_FN static F straying_cost(F coordinate) {
    const F x = shoal::abs(coordinate);
    return x < 1.f ? shoal::max((x - 0.9f) * 10.f, 0.f) : shoal::min(shoal::exp(2.f * x - 2.f), 10.f);
  }

  SHOAL_FN void score(auto& agent) const {
    auto total = agent.integer(0);
    auto fewest = agent.integer(1);
    for (int prey = 0; prey < prey_; ++prey) {
      total += agent.get(touches_, prey);
      fewest = shoal::min(fewest, agent.get(touches_, prey));
    }
    if (chases(agent.id())) {
      agent.reward(kPrize * to_float(total));
    } else {
      const auto here = agent.get(bodies_.pos);
      agent.reward(-kPrize * to_float(agent.get(touches_, agent.id() - chasers_)) - straying_cost(here.x) -
                   straying_cost(here.y));
    }
    if (agent.id() != 0) return;
    agent.add(caught_, to_float(total));
    // On the last step mpe2 reports only the truncation.
    if (ends_on_success_) agent.terminate(fewest > 0 && agent.time() < max_cycles_);
  }

  int prey_, chasers_;
  bool continuous_, ends_on_success_;
  int max_cycles_;
  Bodies bodies_;
  Field<Vec2> force_;
  Field<int> touches_;  // by good agent: the adversaries on it
  Metric caught_;
};

}  // namespace

SHOAL_ENVIRONMENT(Tag)

}  // namespace shoal::mpe
