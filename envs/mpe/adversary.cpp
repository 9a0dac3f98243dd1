// mpe2's simple_adversary.
#include "physics.h"
#include "picture.h"

namespace shoal::mpe {
namespace {

class Adversary {
 public:
  static constexpr const char* summary = "N agents reach a goal without showing an adversary which landmark it is.";
  static constexpr bool lockstep = true;

  explicit Adversary(Setup& setup)
      : count_(setup.integer("N", 2, {1, kMaxBodies}, "Good agents, and landmarks. The adversary has id 0.")),
        continuous_(read_continuous(setup)) {
    read_max_cycles(setup);
    setup.add_agents(setup.group("adversary", 4 * count_, move_space(continuous_)), 1);
    setup.add_agents(setup.group("agent", 4 * count_ + 2, move_space(continuous_)), count_);
    bodies_ = Bodies(setup, count_);
    goal_ = setup.per_env<int>("goal");
    gap_ = setup.per_agent<float>("gap", kScratch);
  }

  SHOAL_FN void reset(auto& world) const {
    bodies_.scatter(world);
    world.once([&](auto& env) { env.set(goal_, env.uniform_int(count_)); });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) {
      bodies_.integrate(agent, push(agent, continuous_) * kDefaultAcceleration);
      agent.set(gap_, length(to_goal(agent)));
    });
    world.each_agent([&](auto& agent) {
      auto nearest = agent.real(kInfinity);
      for (int good = 1; good <= count_; ++good) nearest = shoal::min(nearest, agent.get(gap_, good));
      agent.reward(agent.id() == 0 ? -agent.get(gap_, 0) : agent.get(gap_, 0) - nearest);
    });
  }

  SHOAL_FN void observe(auto& agent) const {
    if (agent.id() != 0) agent.observe(to_goal(agent));
    bodies_.observe_landmarks(agent);
    bodies_.observe_others(agent, count_ + 1);
  }

  void draw(Canvas& canvas) const {
    draw_floor(canvas);
    for (int id = 0; id <= count_; ++id)
      draw_agent(canvas, bodies_, id, 0.15f, id == 0 ? colours::kRed : colours::kBlue);
    for (int id = 0; id < count_; ++id) {
      draw_landmark(canvas, bodies_.landmark(canvas, id), 0.05f,
                    id == canvas.get(goal_) ? colours::kGreen : colours::kWhite);
    }
  }

 private:
  SHOAL_FN auto to_goal(const auto& agent) const {
    return bodies_.landmark(agent, agent.get(goal_)) - agent.get(bodies_.pos);
  }

  int count_;
  bool continuous_;
  Bodies bodies_;
  Variable<int> goal_;
  Field<float> gap_;  // each agent's distance to the goal
};

}  // namespace

SHOAL_ENVIRONMENT(Adversary)

}  // namespace shoal::mpe
