#include "engine/sim/state_auditor.h"

#include <fmt/format.h>
#include <shoal/detail/audit_executor.h>

#include <array>
#include <list>
#include <mutex>
#include <set>
#include <utility>

namespace shoal::engine {
namespace {

using detail::Purpose;
using Access = detail::Auditor::Access;

constexpr std::size_t kMostProblems = 10;
constexpr std::uint32_t kUnwritten = 0x7fd5a5a5;  // a NaN that no arithmetic gives

const char* verb(Access access) { return std::array{"reads", "sets", "adds to", "lowers"}[static_cast<int>(access)]; }

void note(int (&ids)[2], int id) { ids[ids[0] < 0 || ids[0] == id ? 0 : 1] = id; }

/// The recorded id that is not `id`, or a negative number if there is none.
int other_than(const int (&ids)[2], int id) { return ids[0] != id ? ids[0] : ids[1]; }

/// Watches every access that an environment makes, on one CPU thread, and describes those that break its contract.
class StateAuditor final : public detail::Auditor {
 public:
  StateAuditor(std::shared_ptr<const Environment> env, EmptyMasks masks)
      : env_(std::move(env)), masks_(masks), shadows_(env_->shape.state_words), observations_(env_->spec.agents) {
    for (int index = 0; index < std::ssize(env_->regions); ++index) {
      const StateSpec& spec = env_->regions[index].spec;
      region_of_word_.insert(region_of_word_.end(), static_cast<std::size_t>(spec.count) * spec.components, index);
    }
    for (const GroupSpec& group : env_->spec.groups) {
      for (const int agent : group.agents) observations_[agent].resize(group.observation_size);
    }
  }

  /// Runs environments [first, last).
  void run(const detail::SimArgs& args, int first, int last) {
    args_ = &args;
    for (env_index_ = first; env_index_ < last; ++env_index_) {
      state_ = args.state + static_cast<std::size_t>(env_index_) * args.shape.state_words;
      step_ = state_[args.shape.fields.total_steps.field.offset] + (args.operation == detail::Operation::kStep ? 1 : 0);
      env_->kernels.audit(env_->object.get(), args, env_index_, *this);
    }
  }

  const std::vector<std::string>& problems() const { return problems_; }

  void begin_stage(Purpose stage) override {
    if (stage_ == Purpose::kReset) check_reset();
    stage_ = stage;
    ++stage_count_;
  }

  void name_phase(int number, bool over_agents) override {
    const char* stage = stage_ == Purpose::kReset    ? "reset"
                        : stage_ == Purpose::kStep   ? "step"
                        : stage_ == Purpose::kScript ? "act"
                                                     : "before_observe";
    phase_name_ = fmt::format("phase {} of {}", number + 1, stage);
    over_agents_ = over_agents;
    before_phase_.assign(state_, state_ + shadows_.size());
  }

  void begin_phase() override { ++phase_; }
  void begin_call(int id) override { caller_ = id; }

  // An author's phase is undone and run again. The result differs only if the phase sets a variable outside the state,
  // of which each GPU thread would have its own copy.
  bool end_phase() override {
    if (!before_phase_.empty()) {
      std::ranges::copy(std::exchange(before_phase_, {}), state_);
      return true;
    }
    phase_name_.clear();
    over_agents_ = true;
    return false;
  }

  int access(Access access, int offset, int index, int count, int operand) override {
    if (index < 0 || index >= count) {
      const auto region = std::ranges::find_if(env_->regions, [&](const Region& each) {
        return each.spec.count == count && offset >= each.offset &&
               offset < each.offset + std::max(count * each.spec.components, 1);
      });
      const std::string name = region != env_->regions.end() ? region->spec.name : "a field that was never declared";
      report("range " + name, fmt::format("{} {} {} at index {}, but it has {} entries", describe_caller(caller_),
                                          verb(access), name, index, count));
      return 0;
    }
    const int word = offset + index;
    const int before = state_[word];
    if (access != Access::kWrite) check_is_set(word);
    if (access == Access::kWrite) state_[word] = operand;
    if (access == Access::kAdd) state_[word] = detail::wrapping_add(before, operand);
    if (access == Access::kLower) state_[word] = std::min(before, operand);
    check_order(access, word, state_[word] != before);
    if (access == Access::kRead) return before;

    const Region& region = region_at(word);
    if (access == Access::kWrite) shadows_[word].set_in_stage = stage_count_;
    if (observing_ || (stage_ == Purpose::kObserve && region.lifetime == kKept && !phase_name_.empty())) {
      report("observing " + region.spec.name,
             fmt::format("{} {} {} while observing, which may happen any number of times; do it in step",
                         describe_caller(caller_), verb(access), describe_word(word)));
    }
    if (stage_ == Purpose::kScript && region.lifetime == kKept) {
      report("script " + region.spec.name,
             fmt::format("{} {} {} in a script, which may only choose actions; use scratch state",
                         describe_caller(caller_), verb(access), describe_word(word)));
    }
    if (const auto value = detail::bit_cast<float>(operand); !region.spec.is_integer && !std::isfinite(value)) {
      report("finite " + region.spec.name,
             fmt::format("{} sets {} to {}", describe_caller(caller_), describe_word(word), value));
    }
    return before;
  }

  bool in_range(detail::Bound bound, int index, int size) override {
    if (index >= 0 && index < size) return true;
    constexpr std::array kUses{"reads a table at index",
                               "reads a matrix at row",
                               "reads a matrix at column",
                               "asks for the group of agent",
                               "asks for the discrete action of head",
                               "asks for continuous action value",
                               "asks for the neighbour of rank",
                               "writes observation value",
                               "masks choice",
                               "writes global state value"};
    const char* use = kUses.at(static_cast<int>(bound));
    report(use, fmt::format("{} {} {}, but there are {}", describe_caller(caller_), use, index, size));
    return false;
  }

  void about_to(detail::RestrictedCall call) override {
    if (stage_ == Purpose::kStep) return;
    constexpr std::array kFaults{"asks for its action outside step, where it has none; keep it in the state",
                                 "is rewarded outside step; do it there", "calls terminate outside step; do it there",
                                 "calls allow, but its group has no mask; declare the actions with_mask()",
                                 "calls wait, but its group takes no turns; declare them with Setup::turns"};
    const char* fault = kFaults.at(static_cast<int>(call));
    report(fault, fmt::format("{} {}", describe_caller(caller_), fault));
  }

  void about_to_add(Sum sum, int index, float amount) override {
    const Field<int> whole = sum.digit(Sum::kWholePlace);
    if (index < 0 || index >= sum.count) {
      access(Access::kAdd, whole.offset, index, whole.count, 0);  // reports it, even for an amount of 0
    } else if (const int word = whole.offset + index; !std::isfinite(amount)) {
      report("sum " + region_at(word).spec.name, fmt::format("{} adds {} to {}, but a sum holds finite numbers",
                                                             describe_caller(caller_), amount, describe_word(word)));
    }
  }

  void about_to_set_global_state(detail::Moment moment, int index, float value) override {
    const float before =
        args_->io.global_state[moment][std::ptrdiff_t{env_index_} * args_->shape.global_state_size + index];
    if (std::isnan(before) || before == value) return;
    report("global order",
           fmt::format("{} writes value {} of the global state, which is written already; write each once",
                       describe_caller(caller_), index));
  }

  void neighbours_found(const Neighbours& list) override {
    for (int agent = 0; agent < list.visible.count; ++agent) {
      if (shadows_[list.visible.offset + agent].set_in_stage != stage_count_) {
        report("unplaced", fmt::format("find_neighbours for {} ran before agent {} called place",
                                       region_at(list.first_id).spec.name, agent));
      }
      for (int rank = 0; rank < list.count; ++rank) shadows_[list.ids(rank).offset + agent].set_in_stage = stage_count_;
    }
  }

  void about_to_rank(const Ranking& ranking) override {
    for (int index = 0; index < ranking.values.count; ++index) {
      if (const int word = ranking.values.offset + index; shadows_[word].set_in_stage != stage_count_)
        report("unranked", fmt::format("rank ran before {} was set", describe_word(word)));
      for (const Field<int> result : {ranking.ranks, ranking.order})
        shadows_[result.offset + index].set_in_stage = stage_count_;
    }
  }

  void begin_observing(detail::Moment moment) override {
    observing_ = true;
    phase_name_ = "observe";
    for_each_observed(moment, [](float& value, int, int) { value = detail::bit_cast<float>(kUnwritten); });
  }

  float* observation(int agent) override { return observations_[agent].data(); }

  void end_observing(detail::Moment moment) override {
    observing_ = false;
    for_each_observed(moment, [&](const float& value, int agent, int index) {
      if (std::isfinite(value)) return;
      const std::string fault =
          detail::bit_cast<std::uint32_t>(value) == kUnwritten ? "left unwritten" : fmt::format("{}", value);
      const std::string whole =
          agent != kNobody ? fmt::format("the observation of agent {}", agent) : "the global state";
      report(fault + (agent != kNobody ? "" : " globally"), fmt::format("value {} of {} is {}", index, whole, fault));
    });

    for (int agent = 0; agent < args_->shape.agents; ++agent) store_observation(agent, moment);
    if (moment != detail::kCurrent) return;
    check_turns();
    if (masks_ == EmptyMasks::kAllowed) return;
    const detail::ScalarView view(*args_, env_index_);
    for (int agent = 0; agent < args_->shape.agents; ++agent) {
      const detail::Seat seat = view.seat(agent);
      const detail::GroupIo& io = args_->io.groups[seat.group];
      const std::size_t row = static_cast<std::size_t>(env_index_) * io.row_stride + seat.slot;
      const std::uint8_t* acting = io.deciding[moment] != nullptr ? io.deciding[moment] : io.active[moment];
      if (io.masks[moment] == nullptr || acting[row] == 0) continue;
      const std::uint8_t* mask = io.masks[moment] + row * io.heads.total;
      for (int head = 0; head < io.heads.count; mask += io.heads.sizes[head++]) {
        if (std::count(mask, mask + io.heads.sizes[head], 1) > 0) continue;
        report("mask",
               fmt::format("the mask of agent {} leaves no legal choice for head {}; allow one, such as waiting", agent,
                           head));
      }
    }
  }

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

  std::string describe_word(int word) const {
    const Region& region = region_at(word);
    const StateSpec& spec = region.spec;
    const int position = word - region.offset;
    const bool is_vector = spec.components == 2 && !spec.is_integer;
    const char* component = !is_vector ? "" : position < spec.count ? ".x" : ".y";
    return spec.name + (spec.count > 1 ? fmt::format("[{}]", position % spec.count) : "") + component;
  }

  std::string describe_caller(int id) const { return fmt::format("{} {}", over_agents_ ? "agent" : "entity", id); }

  void check_is_set(int word) {
    const Region& region = region_at(word);
    if (region.set_by_engine || shadows_[word].set_in_stage == stage_count_) return;
    if (region.lifetime == kKept && stage_ != Purpose::kReset) return;
    report("early " + region.spec.name,
           fmt::format("{} uses {} before it is set, {}", describe_caller(caller_), describe_word(word),
                       region.lifetime == kScratch ? "and scratch state keeps nothing from an earlier call"
                                                   : "so the episode depends on the one before"));
  }

  void check_order(Access access, int word, bool changes) {
    Shadow& shadow = shadows_[word];
    if (shadow.phase != phase_) shadow = {.set_in_stage = shadow.set_in_stage, .phase = phase_};
    const auto conflict = [&](int other, Access theirs) {
      if (other < 0) return;
      report("order " + region_at(word).spec.name,
             fmt::format("{} {} {}, and {} {} it in the same phase, so the result depends on their order; split the "
                         "phase in two",
                         describe_caller(caller_), verb(access), describe_word(word), describe_caller(other),
                         verb(theirs)));
    };
    const int changer = other_than(shadow.changers, caller_);
    if (access == Access::kRead) {
      note(shadow.readers, caller_);
      return conflict(changer, shadow.change);
    }
    if (changes) conflict(other_than(shadow.readers, caller_), Access::kRead);
    // A write that changes nothing here could change the word in another order. Only equal writes commute.
    const bool commutes = access == shadow.change && !shadow.mixed_changes && (access != Access::kWrite || !changes);
    if (!commutes && (changes || access == Access::kWrite))
      conflict(std::max(changer, other_than(shadow.writers, caller_)), shadow.change);
    if (access == Access::kWrite) note(shadow.writers, caller_);
    if (!changes && access != Access::kWrite) return;
    shadow.mixed_changes |= shadow.change != Access::kRead && shadow.change != access;
    shadow.change = access;
    if (changes) note(shadow.changers, caller_);
  }

  void check_reset() {
    for (int word = 0; word < std::ssize(shadows_); ++word) {
      const Region& region = region_at(word);
      if (region.lifetime == kScratch || region.set_by_engine || shadows_[word].set_in_stage == stage_count_) continue;
      report("unset " + region.spec.name,
             fmt::format("reset leaves {} unset; set it there, or declare it kScratch", describe_word(word)));
    }
  }

  void check_turns() {
    for (std::size_t index = 0; index < env_->spec.groups.size(); ++index) {
      const GroupSpec& group = env_->spec.groups[index];
      const detail::GroupIo& io = args_->io.groups[index];
      if (io.deciding[detail::kCurrent] == nullptr) continue;
      const std::uint8_t* deciding =
          io.deciding[detail::kCurrent] + static_cast<std::size_t>(env_index_) * io.row_stride;
      const auto count = std::count(deciding, deciding + group.agents.size(), 1);
      if (group.deciders == 0 || count <= group.deciders) continue;
      report("turns",
             fmt::format("{} agents of the group {} decide at once, but it declares at most {}; let the others wait",
                         count, group.name, group.deciders));
    }
  }

  void store_observation(int agent, detail::Moment moment) {
    const detail::ScalarView view(*args_, env_index_);
    const std::vector<float>& values = observations_[agent];
    const ObservationType type = env_->kernels.observation_type;
    if (type == ObservationType::kFloat)
      return void(std::ranges::copy(values, view.observation<float>(view.seat(agent), moment)));
    const int most = type == ObservationType::kBit ? 1 : 255;
    auto* bytes = view.observation<std::uint8_t>(view.seat(agent), moment);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const bool fits = values[i] >= 0 && values[i] <= to_float(most) && values[i] == shoal::floor(values[i]);
      bytes[i] = static_cast<std::uint8_t>(fits ? values[i] : 0);
      if (fits || !std::isfinite(values[i])) continue;
      report("narrow",
             fmt::format("value {} of the observation of agent {} is {}, but its type holds whole numbers from 0 to {}",
                         i, agent, values[i], most));
    }
  }

  /// Calls `visit(value, agent, index)` for each value of each observation; for the global state, agent is kNobody.
  void for_each_observed(detail::Moment moment, const std::function<void(float&, int, int)>& visit) {
    for (int agent = 0; agent < args_->shape.agents; ++agent) {
      for (int index = 0; float& value : observations_[agent]) visit(value, agent, index++);
    }
    const std::ptrdiff_t size = args_->shape.global_state_size;
    for (int index = 0; index < size && args_->io.global_state[moment] != nullptr; ++index)
      visit(args_->io.global_state[moment][env_index_ * size + index], kNobody, index);
  }

  /// Only the first problem of each `kind` is kept, so that one fault is not listed for every agent.
  void report(const std::string& kind, const std::string& text) {
    if (problems_.size() >= kMostProblems || !kinds_.insert(kind).second) return;
    problems_.push_back(fmt::format("step {}, environment {}{}: {}", step_, args_->first_env + env_index_,
                                    phase_name_.empty() ? "" : ", " + phase_name_, text));
  }

  std::shared_ptr<const Environment> env_;
  EmptyMasks masks_;
  std::vector<std::string> problems_;
  std::set<std::string> kinds_;
  std::vector<int> region_of_word_;
  std::vector<Shadow> shadows_;
  std::vector<std::vector<float>> observations_;  // by agent

  const detail::SimArgs* args_ = nullptr;
  int* state_ = nullptr;
  int env_index_ = 0;
  int step_ = 0;
  Purpose stage_ = detail::Purpose::kStep;
  std::uint64_t stage_count_ = 0;
  std::uint64_t phase_ = 0;
  std::string phase_name_;         // empty in the engine's own phases
  std::vector<int> before_phase_;  // the state to restore for the phase's second run, or empty
  bool over_agents_ = true;
  bool observing_ = false;
  int caller_ = 0;
};

/// Lends each thread that steps the environment an auditor of its own.
class AuditorPool {
 public:
  AuditorPool(std::shared_ptr<const Environment> env, EmptyMasks masks) : env_(std::move(env)), masks_(masks) {}

  static void run(const void* self, const detail::SimArgs& args, int first, int last, void* /*workspace*/) {
    auto& pool = *static_cast<AuditorPool*>(const_cast<void*>(self));
    std::list<StateAuditor> lent;
    std::unique_lock lock(pool.mutex_);
    if (pool.idle_.empty()) pool.idle_.emplace_back(pool.env_, pool.masks_);
    lent.splice(lent.begin(), pool.idle_, pool.idle_.begin());
    lock.unlock();
    lent.front().run(args, first, last);
    lock.lock();
    if (lent.front().problems().size() > pool.problems_.size()) pool.problems_ = lent.front().problems();
    pool.idle_.splice(pool.idle_.begin(), lent);
  }

  std::vector<std::string> problems() {
    const std::scoped_lock lock(mutex_);
    return problems_;
  }

 private:
  std::shared_ptr<const Environment> env_;
  EmptyMasks masks_;
  std::mutex mutex_;
  std::list<StateAuditor> idle_;
  std::vector<std::string> problems_;
};

}  // namespace

std::shared_ptr<const Environment> audited(const std::shared_ptr<const Environment>& env, EmptyMasks masks) {
  const auto pool = std::make_shared<AuditorPool>(env, masks);
  auto copy = std::make_shared<Environment>(*env);
  copy->kernels = {1, &AuditorPool::run, nullptr, nullptr, env->kernels.observing, env->kernels.observation_type};
  copy->object = pool;
  copy->problems = [pool] { return pool->problems(); };
  return copy;
}

}  // namespace shoal::engine
