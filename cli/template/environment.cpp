// Foragers race for berries. This one source runs on the CPU and on GPUs.
#include <shoal/environment.h>

struct Game {
  static constexpr const char* summary = "Foragers race for berries, which grow back elsewhere.";

  int foragers, berries;
  float speed;
  shoal::Field<shoal::Vec2> position, berry;
  shoal::Field<int> picker;
  shoal::Metric picked;

  // Each parameter has a default, a range and a line of help. `shoal envs` shows them, and configs are held to them.
  explicit Game(shoal::Setup& setup) {
    foragers = setup.integer("foragers", 3, {1, 1000}, "Agents.");
    berries = setup.integer("berries", 5, {1, 1000}, "Berries on the field at any time.");
    speed = setup.real("speed", 0.1f, {0, 1}, "Distance in a step; the field is 2 wide.");
    setup.time_limit(setup.integer("steps", 50, {1, 100'000}, "Steps in an episode."));
    setup.add_agents(setup.group("forager", /*observation_size=*/4, shoal::ActionSpace::discrete(4)), foragers);

    position = setup.per_agent<shoal::Vec2>("position");
    berry = setup.per_entity<shoal::Vec2>("berry", berries);
    picker = setup.per_entity<int>("picker", berries, shoal::kScratch);
    picked = setup.metric("picked", "Berries picked.");
  }

  SHOAL_FN void reset(auto& world) const {
    world.each_agent([&](auto& agent) { agent.set(position, anywhere(agent)); });
    world.each(berries, [&](auto& bush) { bush.set(berry, anywhere(bush)); });
  }

  // A step is a few phases. The calls of one phase run in any order, and all end before the next phase begins.
  SHOAL_FN void step(auto& world) const {
    world.each(berries, [&](auto& bush) { bush.set(picker, foragers); });  // nobody yet
    world.each_agent([&](auto& agent) {
      const shoal::Vec2 heading = shoal::unit_vector(shoal::to_float(agent.action()) * shoal::kPi / 2);
      const shoal::Vec2 there = agent.get(position) + heading * speed;
      agent.set(position, shoal::Vec2{shoal::clamp(there.x, -1.f, 1.f), shoal::clamp(there.y, -1.f, 1.f)});
      const int nearest = nearest_berry(agent);
      if (shoal::length(offset_to(agent, nearest)) < 0.1f) agent.lower(picker, nearest, agent.id());  // lowest id wins
    });
    world.each_agent([&](auto& agent) {
      if (agent.get(picker, nearest_berry(agent)) != agent.id()) return;
      agent.reward(1.f);
      agent.add(picked, 1.f);
    });
    world.each(berries, [&](auto& bush) {
      if (bush.get(picker) < foragers) bush.set(berry, anywhere(bush));
    });
  }

  SHOAL_FN void observe(auto& agent) const {
    agent.observe(agent.get(position));
    agent.observe(offset_to(agent, nearest_berry(agent)));
  }

  // Optional: what `shoal replay` and reports show.
  void draw(shoal::Canvas& canvas) const {
    canvas.view({-1.1f, -1.1f}, {1.1f, 1.1f});
    canvas.rectangle({-1, -1}, {1, 1}, shoal::colours::kGreen.faded(0.1f));
    for (int i = 0; i < berries; ++i) canvas.circle(canvas.get(berry, i), 0.035f, shoal::colours::kRed);
    for (int i = 0; i < foragers; ++i) canvas.circle(canvas.get(position, i), 0.065f, shoal::colours::kBlue);
  }

  SHOAL_FN static shoal::Vec2 anywhere(auto& entity) { return {entity.uniform(-1, 1), entity.uniform(-1, 1)}; }

  SHOAL_FN shoal::Vec2 offset_to(auto& agent, int index) const { return agent.get(berry, index) - agent.get(position); }

  SHOAL_FN int nearest_berry(auto& agent) const {
    int nearest = 0;
    for (int index = 1; index < berries; ++index) {
      if (shoal::length(offset_to(agent, index)) < shoal::length(offset_to(agent, nearest))) nearest = index;
    }
    return nearest;
  }
};

SHOAL_ENVIRONMENT(Game)
