// A task that needs memory: without it, the best return is 1 / cues.
#include <shoal/environment.h>

struct Recall {
  static constexpr const char* summary = "A cue is shown once, and must be named some steps later.";

  int cues, delay;
  shoal::Variable<int> cue;

  explicit Recall(shoal::Setup& setup) {
    cues = setup.integer("cues", 4, {2, 100}, "How many there are to tell apart.");
    delay = setup.integer("delay", 8, {1, 1000}, "Steps from the cue to the question.");
    setup.time_limit(delay + 1);
    setup.add_agents(setup.group("agent", cues + 1, shoal::ActionSpace::discrete(cues)), 1);
    cue = setup.per_env<int>("cue");
  }

  SHOAL_FN void reset(auto& world) const {
    world.once([&](auto& env) { env.set(cue, env.uniform_int(cues)); });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) {
      if (agent.time() <= delay) return;
      agent.reward(agent.action() == agent.get(cue) ? 1.f : 0.f);
      agent.terminate(true);
    });
  }

  SHOAL_FN void observe(auto& agent) const {
    for (int i = 0; i < cues; ++i) agent.observe(agent.time() == 0 && agent.get(cue) == i ? 1.f : 0.f);
    agent.observe(agent.time() == delay ? 1.f : 0.f);
  }
};

SHOAL_ENVIRONMENT(Recall)
