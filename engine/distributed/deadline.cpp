#include "distributed/deadline.h"

#include <fmt/format.h>

#include <thread>

namespace shoal::distributed {

void Deadline::pause() const {
  using namespace std::chrono_literals;
  if (waited() < 5ms) return std::this_thread::yield();
  std::this_thread::sleep_for(std::min<Seconds>(waited() / 100, 20ms));
}

std::string Deadline::message(const std::string& what) const {
  return fmt::format("{} within {:g} s; look for an error from another rank, or raise distributed.timeout_seconds",
                     what, timeout_.count());
}

}  // namespace shoal::distributed
