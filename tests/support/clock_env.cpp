// An environment whose returns, values and sample counts can be worked out by hand.
#include <shoal/environment.h>

namespace shoal::test {
namespace {

class Clock {
 public:
  static constexpr const char* summary = "Pays every agent on each step, until the clock runs out.";

  explicit Clock(Setup& setup)
      : ends_at_(setup.integer("ends_at", 0, {0, 100}, "The step that terminates the episode; 0 for none.")),
        leaves_at_(setup.integer("leaves_at", 0, {0, 100}, "The step on which agent 0 leaves; 0 for none.")),
        breaks_at_(setup.integer("breaks_at", 0, {0, 100}, "The step whose reward is NaN; 0 for none.")),
        pay_(setup.real("pay", 1, {0, 1e9f}, "Each step's reward.")),
        shows_time_(setup.flag("shows_time", true, "Observe the time, or 0.")),
        continuous_(setup.flag("continuous", false, "The sitter's action is a number, added to its reward.")) {
    setup.time_limit(setup.integer("limit", 5, {1, 100}, "The step that truncates the episode."));
    const int walker = setup.group("walker", 2, ActionSpace::discrete(3).with_mask());
    const int sitter =
        setup.group("sitter", 3, continuous_ ? ActionSpace::continuous(1, -1, 1) : ActionSpace::multi_discrete({2, 4}));
    for (const int group : {walker, sitter, walker}) setup.add_agents(group, 1);
    setup.global_state(3);
    ticket_ = setup.per_agent<float>("ticket");
    present_ = setup.presence("present");
  }

  SHOAL_FN void reset(auto& world) const {
    world.each_agent([&](auto& agent) { agent.set(ticket_, agent.uniform(0, 1)); });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) {
      agent.reward(agent.time() == breaks_at_ ? agent.get(ticket_) * kInfinity * 0.f : pay_);
      if (agent.id() != kSitter && agent.action() == illegal_after(agent.time() - 1)) agent.reward(-1000.f);
      if (agent.id() == kSitter && continuous_) agent.reward(agent.continuous_action(0));
      if (agent.id() == 0 && agent.time() == leaves_at_) agent.set(present_, 0);
      agent.terminate(agent.time() == ends_at_);
    });
  }

  SHOAL_FN void observe(auto& agent) const {
    agent.observe(shows_time_ ? to_float(agent.time()) : 0.f);
    agent.observe(agent.get(ticket_));
    if (agent.id() == kSitter) agent.observe(-1.f);
    if (agent.id() != kSitter) agent.allow(illegal_after(agent.time()), false);
    agent.set_global_state(agent.id(), agent.get(ticket_));
  }

 private:
  static constexpr int kSitter = 1;

  SHOAL_FN static int illegal_after(int steps) { return steps % 3; }

  int ends_at_, leaves_at_, breaks_at_;
  float pay_;
  bool shows_time_, continuous_;
  Field<float> ticket_;
  Field<int> present_;
};

}  // namespace

SHOAL_ENVIRONMENT(Clock)

}  // namespace shoal::test
