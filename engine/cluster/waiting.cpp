#include "engine/cluster/waiting.h"

#include <fmt/format.h>

#include <mutex>
#include <thread>
#include <vector>

namespace shoal::engine {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<const Activity*> current;
  std::uint64_t begun = 0;
};

Registry& registry() {
  static Registry& only = *new Registry;  // heartbeats read it while the process exits
  return only;
}

}  // namespace

void Backoff::pause() const {
  using namespace std::chrono_literals;
  // Yielding lets a rank that shares this core catch up, but a busy program would keep the core for a whole time slice
  // at every wait. So after a slow yield, this thread spins instead for a while.
  thread_local Clock::time_point spins_until;
  const Clock::time_point now = Clock::now();
  const bool spins = now < spins_until;
  if (waited() > (spins ? 200us : 5ms)) return std::this_thread::sleep_for(std::min<Seconds>(waited() / 100, 20ms));
  if (spins) return;
  std::this_thread::yield();
  if (Clock::now() - now > 1ms) spins_until = now + 100ms;
}

std::string describe_absence(const std::string& what, Seconds timeout) {
  return fmt::format(
      "{} within {:g} s; look for an error from another rank, or raise distributed.timeout_seconds; to run alone, set "
      "distributed.transport=none",
      what, timeout.count());
}

Activity::Activity() : Activity([] { return State{.waiting = true}; }) {}

Activity::Activity(std::function<State()> probe) : probe_(std::move(probe)) {
  const std::scoped_lock lock(registry().mutex);
  registry().current.push_back(this);
  ++registry().begun;
}

Activity::~Activity() {
  const std::scoped_lock lock(registry().mutex);
  std::erase(registry().current, this);
}

Activity::State Activity::of_process() {
  const std::scoped_lock lock(registry().mutex);
  State all{.waiting = !registry().current.empty(), .progress = registry().begun << 32};
  for (const Activity* activity : registry().current) {
    const State state = activity->probe_();
    all.waiting = all.waiting && state.waiting;
    all.progress += state.progress;
  }
  return all;
}

}  // namespace shoal::engine
