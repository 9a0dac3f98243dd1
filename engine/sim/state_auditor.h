#pragma once

#include <shoal/detail/audit_executor.h>

#include <set>

#include "engine/sim/environment.h"

namespace shoal::engine {

/// An agent whose mask allows nothing takes choice 0 and gets no policy gradient. That harms no training, but is seldom
/// what an author meant.
enum class EmptyMasks { kAllowed, kReported };

/// The same environment, with every access audited and its mistakes in `problems`. It runs on the CPU.
std::shared_ptr<const Environment> audited(const std::shared_ptr<const Environment>& env, EmptyMasks masks);

/// Watches every access that an environment makes, on one CPU thread, and describes those that break its contract.
class StateAuditor final : public detail::Auditor {
 public:
  StateAuditor(std::shared_ptr<const Environment> env, EmptyMasks masks);

  /// Runs environments [first, last).
  void run(const detail::SimArgs& args, int first, int last, void* workspace);
  const std::vector<std::string>& problems() const { return problems_; }

  void begin_stage(detail::Purpose stage) override;
  void name_phase(int number, bool over_agents) override;
  void begin_phase() override { ++phase_; }
  void begin_call(int id) override { caller_ = id; }
  bool end_phase() override;
  int access(Access access, int offset, int index, int count, int operand) override;
  bool in_range(detail::Bound bound, int index, int size) override;
  void about_to(detail::RestrictedCall call) override;
  void about_to_add(Sum sum, int index, float amount) override;
  void about_to_set_global_state(detail::Moment moment, int index, float value) override;
  void neighbours_found(const Neighbours& list) override;
  void begin_observing(detail::Moment moment) override;
  void end_observing(detail::Moment moment) override;

 private:
  static constexpr int kNobody = -1;

  /// The accesses to one word. Keeping two ids of each kind is enough to name an id other than the current caller.
  struct Shadow {
    std::uint64_t set_in_stage = 0;
    std::uint64_t phase = 0;  // the phase that the members below describe
    int readers[2] = {kNobody, kNobody};
    int changers[2] = {kNobody, kNobody};
    int writers[2] = {kNobody, kNobody};  // includes writes that left the value unchanged
    Access change = Access::kRead;
    bool mixed_changes = false;
  };

  const Region& region_at(int word) const { return env_->regions[region_of_word_[word]]; }
  std::string describe_word(int word) const;
  std::string describe_caller(int id) const;
  void check_is_set(int word);
  void check_order(Access access, int word, bool changes);
  void check_reset();
  /// Calls `visit(value, agent, index)` for each value of each observation; for the global state, agent is kNobody.
  void for_each_observed(detail::Moment moment, const std::function<void(float&, int, int)>& visit) const;
  /// Only the first problem of each `kind` is kept, so that one fault is not listed for every agent.
  void report(const std::string& kind, const std::string& text);

  std::shared_ptr<const Environment> env_;
  EmptyMasks masks_;
  std::vector<std::string> problems_;
  std::set<std::string> kinds_;
  std::vector<int> region_of_word_;
  std::vector<Shadow> shadows_;

  const detail::SimArgs* args_ = nullptr;
  int* state_ = nullptr;
  int env_index_ = 0;
  int step_ = 0;
  detail::Purpose stage_ = detail::Purpose::kStep;
  std::uint64_t stage_count_ = 0;
  std::uint64_t phase_ = 0;
  std::string phase_name_;         // empty in the engine's own phases
  std::vector<int> before_phase_;  // the state to restore for the phase's second run, or empty
  bool over_agents_ = true;
  bool observing_ = false;
  int caller_ = 0;
};

}  // namespace shoal::engine
