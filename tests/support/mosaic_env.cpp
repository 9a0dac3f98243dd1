// Observations with entities, in two interleaved groups of other sizes. Each value says where it belongs.
#include <shoal/environment.h>

namespace shoal::test {
namespace {

class Mosaic {
 public:
  static constexpr const char* summary = "Numbers every value that it observes.";

  explicit Mosaic(Setup& setup)
      : entities_(setup.integer("entities", 9, {0, 9999}, "")),
        entity_size_(setup.integer("entity_size", 13, {1, 999}, "")),
        rest_(setup.integer("rest", 3, {-9, 9999}, "What the first group observes after the entities.")),
        spills_(setup.flag("spills", false, "Whether an entity writes a value too many.")) {
    const int pairs = setup.integer("pairs", 2, {1, 999}, "");
    const int size = entities_ * entity_size_ + rest_;
    const int masked = setup.group("masked", size, ActionSpace::discrete(kChoices).with_mask());
    const int plain = setup.group("plain", size + 2, ActionSpace::discrete(2));
    for (int agent = 0; agent < 2 * pairs; ++agent) setup.add_agents(agent % 2 == 0 ? masked : plain, 1);
    if (setup.flag("declares", true, "")) setup.observed_entities(entities_, entity_size_);
    setup.global_state(2 * pairs);
    setup.time_limit(3);
  }

  SHOAL_FN void reset(auto& /*world*/) const {}
  SHOAL_FN void step(auto& world) const {
    world.once([&](auto& env) { env.terminate(env.uniform(0, 1) < 0.3f); });
  }

  /// Value i of an agent's observation is 10,000 id + i, plus a draw under a half.
  SHOAL_FN void observe_entity(auto& agent, int entity) const {
    write(agent, entity * entity_size_, entity_size_ + (spills_ ? 1 : 0));
    if (agent.group() == 0 && entity + 1 < kChoices) agent.allow(entity + 1, (agent.id() / 2 + entity) % 3 != 0);
  }
  SHOAL_FN void observe(auto& agent) const {
    write(agent, entities_ * entity_size_, rest_ + 2 * agent.group());
    agent.set_global_state(agent.id(), to_float(100 * agent.id() + agent.time()));
  }

 private:
  static constexpr int kChoices = 7;

  SHOAL_FN static void write(auto& agent, int first, int count) {
    const float noise = agent.uniform(0, 0.25f);
    for (int index = first; index < first + count; ++index)
      agent.observe(to_float(10'000 * agent.id() + index) + noise);
  }

  int entities_, entity_size_, rest_;
  bool spills_;
};

}  // namespace

SHOAL_ENVIRONMENT(Mosaic)

}  // namespace shoal::test
