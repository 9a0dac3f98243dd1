// Shows, as observations, what the parts for authors give.
#include <shoal/environment.h>

namespace shoal::test {
namespace {

class Crowd {
 public:
  static constexpr const char* summary = "Agents that stand where they are put, and pass amounts around.";

  explicit Crowd(Setup& setup) : agents_(setup.integer("agents", 4, {1, 5000}, "")) {
    const int sought = setup.integer("sought", 0, {0, 100}, "Neighbours that each observes, before three more values.");
    const float radius = setup.real("radius", 1e18f, {0, 1e18f}, "");
    map_ = setup.matrix("map", "Each observes the entry at its position.");
    setup.time_limit(2);
    setup.add_agents(setup.group("agent", sought + 3, ActionSpace::discrete(1)), agents_);
    position_ = setup.per_agent<Vec2>("position");
    visible_ = setup.per_agent<int>("visible");
    gift_ = setup.per_agent<float>("gift");
    received_ = setup.sums("received", 2);
    first_giver_ = setup.per_entity<int>("first_giver", 2);
    given_ = setup.metric("given", "");
    nearest_ = setup.neighbours("nearest", sought, radius);
  }

  SHOAL_FN void reset(auto& world) const {
    world.each_agent([&](auto& agent) {
      agent.set(position_, Vec2{0, 0});
      agent.set(visible_, 1);
      agent.set(gift_, 0.25f);
    });
    world.each(2, [&](auto& box) {
      box.clear(received_, box.id());
      box.set(first_giver_, agents_);
    });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) {
      agent.add(received_, agent.id() % 2, agent.get(gift_));
      agent.add(given_, agent.get(gift_));
      if (agent.get(gift_) > 0) agent.lower(first_giver_, agent.id() % 2, agent.id());
    });
  }

  SHOAL_FN void before_observe(auto& world) const {
    world.each_agent([&](auto& agent) { agent.place(nearest_, agent.get(position_), agent.get(visible_) != 0); });
    world.find_neighbours(nearest_);
  }

  SHOAL_FN void observe(auto& agent) const {
    for (int rank = 0; rank < nearest_.count; ++rank) agent.observe(to_float(agent.neighbour(nearest_, rank)));
    const Vec2 here = agent.get(position_);
    agent.observe(agent.get(received_, agent.id() % 2));
    agent.observe(to_float(agent.get(first_giver_, agent.id() % 2)));
    agent.observe(map_.rows > 0 ? agent.get(map_, to_int(here.y), to_int(here.x)) : 0.f);
  }

 private:
  int agents_;
  Matrix map_;
  Field<Vec2> position_;
  Field<int> visible_, first_giver_;
  Field<float> gift_;
  Sum received_;
  Metric given_;
  Neighbours nearest_;
};

}  // namespace

SHOAL_ENVIRONMENT(Crowd)

}  // namespace shoal::test
