// One agent with masks and a metric, which no built-in environment has. test_adapters.py builds it.
#include <shoal/environment.h>

struct Corridor {
  static constexpr const char* summary = "A walker goes left or right between two walls, three cells apart.";

  explicit Corridor(shoal::Setup& setup) {
    setup.add_agents(setup.group("walker", 1, shoal::ActionSpace::discrete(2).with_mask()), 1);
    setup.time_limit(5);
    cell = setup.per_agent<int>("cell");
    rights = setup.metric("rights", "Steps to the right.");
  }

  SHOAL_FN void reset(auto& world) const {
    world.each_agent([&](auto& walker) { walker.set(cell, 0); });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& walker) {
      walker.set(cell, walker.get(cell) + 2 * walker.action() - 1);
      walker.add(rights, shoal::to_float(walker.action()));
    });
  }

  SHOAL_FN void observe(auto& walker) const {
    walker.observe(shoal::to_float(walker.get(cell)));
    walker.allow(0, walker.get(cell) > 0);
    walker.allow(1, walker.get(cell) < 2);
  }

  shoal::Field<int> cell;
  shoal::Metric rights;
};

SHOAL_ENVIRONMENT(Corridor)
