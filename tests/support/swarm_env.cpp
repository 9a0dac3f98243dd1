// Makes every call that an agent has, with agents in the lanes of a vector. Its two groups alternate, and differ in
// their actions and in the size of their observations.
#include <shoal/environment.h>

#include <numeric>

namespace shoal::test {
namespace {

class Swarm {
 public:
  static constexpr const char* summary = "Does a little of everything.";
  static constexpr bool lockstep_agents = true;

  explicit Swarm(Setup& setup)
      : agents_(setup.integer("agents", 4, {3, 500}, "")), is_mixed_(setup.flag("mixed", false, "")) {
    for (const int choices : {3, 5}) {
      const ActionSpace actions =
          is_mixed_ ? ActionSpace::mixed({choices}, {-1}, {to_float(choices)}) : ActionSpace::discrete(choices);
      setup.group(choices == 3 ? "few" : "many", 6 + choices, actions.with_mask());
    }
    for (int id = 0; id < agents_; ++id) setup.add_agents(id % 3 == 0 ? 0 : 1, 1);
    setup.time_limit(5);
    setup.global_state(agents_);
    std::vector<float> entries(agents_);
    std::iota(entries.begin(), entries.end(), 0.5f);
    table_ = setup.table(entries);
    position_ = setup.per_agent<Vec2>("position");
    mirrored_ = setup.per_agent<float>("mirrored");
    present_ = setup.presence("present");
    visits_ = setup.per_entity<int>("visits", 5);
    first_ = setup.per_entity<int>("first", 5);
    total_ = setup.metric("total", "");
    by_choice_ = setup.metric_vector("by_choice", 5, "");
    setup.script("by_id", {1}, "");
  }

  SHOAL_FN void reset(auto& world) const {
    world.each_agent([&](auto& agent) {
      agent.set(position_, Vector2{agent.normal(), agent.uniform(-1, 1)});
      agent.set(mirrored_, 0.f);
    });
    world.each(5, [&](auto& box) {
      box.set(visits_, 0);
      box.set(first_, agents_);
    });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) {
      const auto choice = agent.action();
      const auto push = is_mixed_ ? agent.continuous_action(0) + agent.unbounded_action(0) : to_float(choice);
      agent.set(position_, agent.get(position_) + Vector2{push, agent.get(table_, choice % agents_)});
      agent.set(mirrored_, agents_ - 1 - agent.id(), agent.get(position_).x);
      agent.add(visits_, choice, 1);
      agent.lower(first_, choice, agent.id());
      agent.add(total_, push * 1e9f);
      agent.add(by_choice_, choice, push);
      agent.reward(push / to_float(agent.time()));
      const auto draw = agent.uniform_int(4 * agents_);
      agent.terminate(draw == 0);
      agent.set(present_, draw == 1 ? agent.integer(0) : agent.get(present_));
    });
  }

  SHOAL_FN void observe(auto& agent) const {
    const auto other = agent.uniform_int(agents_);
    agent.observe(agent.get(position_, other));
    agent.observe(agent.get(table_, other));
    agent.observe(to_float(agent.group(other) + 2 * agent.group(1)));
    agent.observe(to_float(agent.get(visits_, agent.id() % 5) + agent.get(first_, 1)));
    for (int index = 5; index < (any(agent.group() == 1) ? 11 : 9); ++index) agent.observe(agent.get(mirrored_));
    agent.allow(1, other % 2 == 0);
    if (any(agent.group() == 1)) agent.allow(4, false);
    agent.set_global_state(agent.id(), agent.get(position_).y);
  }

  SHOAL_FN void act(auto& world, Script /*by_id*/) const {
    world.each_agent([&](auto& agent) {
      agent.set_action(0, agent.id() % 3);
      if (is_mixed_) agent.set_continuous_action(0, agent.get(position_).x);
    });
  }

 private:
  int agents_;
  bool is_mixed_;
  Table<float> table_;
  Field<Vec2> position_;
  Field<float> mirrored_;
  Field<int> present_, visits_, first_;
  Metric total_;
  MetricVector by_choice_;
};

}  // namespace

SHOAL_ENVIRONMENT(Swarm)

}  // namespace shoal::test
