// Runs one environment for `shoal check`, slowly, with every access going through an auditor.
#pragma once

#include <shoal/detail/cpu_executor.h>

namespace shoal::detail {

class Auditor {
 public:
  enum class Access { kRead, kWrite, kAdd, kLower };

  virtual ~Auditor() = default;

  virtual void begin_stage(Purpose stage) = 0;
  /// Describes the phase about to begin, if it is one of the author's.
  virtual void name_phase(int number, bool over_agents) = 0;
  virtual void begin_phase() = 0;
  virtual void begin_call(int id) = 0;
  /// Returns whether the auditor has undone the phase, which must then run again.
  virtual bool end_phase() = 0;

  /// Performs the access, and returns the word's previous value.
  virtual int access(Access access, int offset, int index, int count, int operand) = 0;
  virtual bool in_range(Bound bound, int index, int size) = 0;
  virtual void about_to(RestrictedCall call) = 0;
  virtual void about_to_add(Sum sum, int index, float amount) = 0;
  virtual void about_to_set_global_state(Moment moment, int index, float value) = 0;
  virtual void neighbours_found(const Neighbours& list) = 0;
  virtual void about_to_rank(const Ranking& ranking) = 0;

  // Around the phase that observes. Observers write floats to the auditor, which checks them and then stores them.
  virtual void begin_observing(Moment moment) = 0;
  virtual float* observation(int agent) = 0;
  virtual void end_observing(Moment moment) = 0;
};

class AuditExecutor {
 public:
  class StateView : public SerialExecutor::StateView {
   public:
    static constexpr bool kAudits = true;
    using Access = Auditor::Access;

    StateView(const SimArgs& args, int env, Auditor& auditor)
        : SerialExecutor::StateView(args, env), auditor_(&auditor) {}

    int load(int offset, int count, int index) const {
      return auditor_->access(Access::kRead, offset, index, count, 0);
    }
    void store(int offset, int count, int index, int word) const {
      auditor_->access(Access::kWrite, offset, index, count, word);
    }
    int add(int offset, int count, int index, int amount) const {
      return auditor_->access(Access::kAdd, offset, index, count, amount);
    }
    void lower(int offset, int count, int index, int value) const {
      auditor_->access(Access::kLower, offset, index, count, value);
    }
    Auditor& auditor() const { return *auditor_; }
    bool in_range(Bound bound, int index, int size) const { return auditor_->in_range(bound, index, size); }

   private:
    Auditor* auditor_;
  };

  AuditExecutor(const SimArgs& args, int env, Auditor& auditor)
      : view_(args, env, auditor), plain_(args, env), auditor_(auditor) {}

  const SimArgs& args() const { return view_.args(); }
  Auditor& auditor() const { return auditor_; }

  bool select(const auto& test) const { return plain_.select(test); }
  void select_all() const {}
  int of_own_env(const auto& read) const { return plain_.of_own_env(read); }

  void for_each(int count, const auto& phase) const {
    do {
      auditor_.begin_phase();
      for (int index = 0; index < count; ++index) {
        auditor_.begin_call(index);
        phase(view_, index);
      }
    } while (auditor_.end_phase());
  }

  template <class T>
  void observe_each(Moment moment, const auto& phase) const {
    auditor_.begin_observing(moment);
    for_each(args().shape.agents, [&](const StateView& view, int id) { phase(view, id, auditor_.observation(id)); });
    auditor_.end_observing(moment);
  }

  void find_neighbours(const Neighbours& list) const {
    plain_.find_neighbours(list);
    auditor_.neighbours_found(list);
  }

  void rank(const Ranking& ranking) const {
    auditor_.about_to_rank(ranking);
    plain_.rank(ranking);
  }

 private:
  StateView view_;
  SerialExecutor plain_;
  Auditor& auditor_;
};

template <class Env>
__attribute__((cold)) void run_audited(const void* env, const SimArgs& args, int index, Auditor& auditor) {
  AuditExecutor executor(args, index, auditor);
  run_operation(EnvVariants<Env>{static_cast<const Env*>(env)}, executor);
}

}  // namespace shoal::detail
