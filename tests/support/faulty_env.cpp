// Makes one of an author's usual mistakes, as agent 2 on step 3 where it has a time and a place.
#include <shoal/environment.h>

namespace shoal::test {
namespace {

class Faulty {
 public:
  static constexpr const char* summary = "Broken on request.";

  explicit Faulty(Setup& setup)
      : fault_(setup.choice("fault", kNone,
                            {"none",
                             "read_after_write",
                             "write_after_read",
                             "two_writers",
                             "read_while_adding",
                             "unset",
                             "carried_over",
                             "stale_scratch",
                             "unwritten",
                             "overlong",
                             "writes_observing",
                             "nan_state",
                             "nan_observation",
                             "field_index",
                             "table_index",
                             "no_legal_action",
                             "inexact",
                             "nan_sum",
                             "negative_log",
                             "captured_total",
                             "captured_flag",
                             "late_reward",
                             "late_ending",
                             "early_action",
                             "no_mask",
                             "shared_global"},
                            "")) {
    setup.time_limit(5);
    setup.add_agents(setup.group("agent", 2, ActionSpace::discrete(2).with_mask(fault_ != kNoMask)), 4);
    setup.global_state(4);
    heat_ = setup.per_agent<float>("heat");
    spare_ = setup.per_agent<float>("spare", kScratch);
    count_ = setup.per_env<int>("count");
    warmth_ = setup.metric("warmth", "");
    levels_ = setup.table(std::vector{1.f, 2.f});
  }

  SHOAL_FN void reset(auto& world) const {
    world.each_agent([&](auto& agent) {
      if (fault_ == kEarlyAction) agent.action();
      if (fault_ == kUnset && agent.id() == 2) return;
      agent.set(heat_, agent.uniform(1, 2) + (fault_ == kCarriedOver ? agent.get(heat_) : 0));
    });
    world.once([&](auto& env) { env.set(count_, 0); });
  }

  SHOAL_FN void step(auto& world) const {
    int total = 0;
    bool is_taken = fault_ != kCapturedFlag;
    world.each_agent([&](auto& agent) {
      if (fault_ == kCapturedTotal) ++total;
      if (!is_taken) agent.reward(1.f);
      is_taken = true;
      if (!strikes(agent, kStaleScratch)) agent.set(spare_, agent.uniform(0, 1));
      agent.add(count_, 1);
      if (strikes(agent, kReadWhileAdding)) agent.reward(to_float(agent.get(count_)));
    });
    world.each_agent([&](auto& agent) {
      float heat = agent.get(heat_) + agent.get(spare_) + to_float(total);
      agent.add(warmth_, strikes(agent, kNanSum) ? shoal::sqrt(-heat) : heat);
      if (strikes(agent, kNegativeLog)) agent.reward(shoal::log(-heat));
      if (strikes(agent, kReadAfterWrite)) heat += agent.get(heat_, 1);
      if (strikes(agent, kWriteAfterRead)) heat += agent.get(heat_, 3);
      if (strikes(agent, kTwoWriters)) agent.set(count_, 7);
      if (fault_ == kTwoWriters && agent.id() == 0) agent.set(count_, agent.time() * 4);  // what it holds already
      if (strikes(agent, kNanState)) heat = shoal::sqrt(-heat);
      if (strikes(agent, kFieldIndex)) heat += agent.get(spare_, 1 << 28);
      if (strikes(agent, kTableIndex)) heat += agent.get(levels_, 2);
#ifdef __CUDA_ARCH__
      if (strikes(agent, kInexact)) heat *= 1.0000002f;
#endif
      agent.set(heat_, heat);
    });
  }

  SHOAL_FN void observe(auto& agent) const {
    agent.observe(strikes(agent, kNanObservation) ? shoal::sqrt(-agent.get(heat_)) : agent.get(heat_));
    if (!strikes(agent, kUnwritten)) agent.observe(0.f);
    if (strikes(agent, kOverlong)) agent.observe(0.f);
    if (strikes(agent, kWritesObserving)) agent.set(heat_, 0.f);
    if (strikes(agent, kLateReward)) agent.reward(1.f);
    if (strikes(agent, kLateEnding)) agent.terminate(true);
    agent.set_global_state(strikes(agent, kSharedGlobal) ? 0 : agent.id(), agent.get(heat_));
    agent.allow(0, false);
    agent.allow(1, !strikes(agent, kNoLegalAction));
  }

 private:
  enum Fault {
    kNone,
    kReadAfterWrite,
    kWriteAfterRead,
    kTwoWriters,
    kReadWhileAdding,
    kUnset,
    kCarriedOver,
    kStaleScratch,
    kUnwritten,
    kOverlong,
    kWritesObserving,
    kNanState,
    kNanObservation,
    kFieldIndex,
    kTableIndex,
    kNoLegalAction,
    kInexact,
    kNanSum,
    kNegativeLog,
    kCapturedTotal,
    kCapturedFlag,
    kLateReward,
    kLateEnding,
    kEarlyAction,
    kNoMask,
    kSharedGlobal
  };

  SHOAL_FN bool strikes(const auto& agent, Fault fault) const {
    return fault_ == fault && agent.id() == 2 && agent.time() == 3;
  }

  int fault_;
  Field<float> heat_, spare_;
  Variable<int> count_;
  Table<float> levels_;
  Metric warmth_;
};

}  // namespace

SHOAL_ENVIRONMENT(Faulty)

}  // namespace shoal::test
