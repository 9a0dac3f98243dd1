// Lockstep code that would crash on a state of zeros, or if a table were read where an arm of ?: is not taken.
#include <shoal/environment.h>

namespace shoal::test {
namespace {

class Metronome {
 public:
  static constexpr const char* summary = "Pays on every beat.";
  static constexpr bool lockstep = true;

  explicit Metronome(Setup& setup) : pay_(setup.table(std::vector{5.f})) {
    setup.time_limit(4);
    setup.add_agents(setup.group("agent", 1, ActionSpace::discrete(1)), 1);
    period_ = setup.per_env<int>("period");
  }

  SHOAL_FN void reset(auto& world) const {
    world.once([&](auto& env) { env.set(period_, 2 + env.uniform_int(3)); });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) {
      const auto late = agent.time() % agent.get(period_);
      agent.reward(late == 0 ? agent.get(pay_, late * (1 << 28)) : agent.real(0));
    });
  }

  SHOAL_FN void observe(auto& agent) const { agent.observe(to_float(12 / agent.get(period_))); }

 private:
  Table<float> pay_;
  Variable<int> period_;
};

}  // namespace

SHOAL_ENVIRONMENT(Metronome)

}  // namespace shoal::test
