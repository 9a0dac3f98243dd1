#include "engine/cluster/waiting.h"

#include <fmt/format.h>

#include <thread>

namespace shoal::engine {

void Backoff::pause() const {
  using namespace std::chrono_literals;
  if (waited() < 5ms) return std::this_thread::yield();
  std::this_thread::sleep_for(std::min<Seconds>(waited() / 100, 20ms));
}

std::string describe_absence(const std::string& what, Seconds timeout) {
  return fmt::format(
      "{} within {:g} s; look for an error from another rank, or raise distributed.timeout_seconds; to run alone, set "
      "distributed.transport=none",
      what, timeout.count());
}

}  // namespace shoal::engine
