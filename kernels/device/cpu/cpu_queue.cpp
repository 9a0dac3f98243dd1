#include "kernels/device/cpu/cpu_queue.h"

#include <fmt/format.h>

#include <chrono>
#include <cstdlib>
#include <stdexcept>

#include "kernels/device/cpu/thread_pool.h"

namespace shoal::kernels::cpu {

std::shared_ptr<void> CpuQueue::allocate(std::size_t bytes, const void* contents) {
  std::size_t space = bytes + 2 * kCacheLine;
  void* start = std::calloc(space, 1);
  if (start == nullptr) {
    throw std::runtime_error(
        fmt::format("out of memory, with {} MB more to allocate; lower num_envs or train.rollout_steps",
                    divide_up(bytes, 1 << 20)));
  }
  const std::shared_ptr<void> owner(start, &std::free);
  std::align(kCacheLine, bytes, start, space);
  if (contents != nullptr) std::memcpy(start, contents, bytes);
  return {owner, start};
}

void CpuQueue::copy(const RowCopy& copy) {
  for (int row = 0; row < copy.rows; ++row) {
    std::memcpy(static_cast<int*>(copy.to) + row * copy.to_stride,
                static_cast<const int*>(copy.from) + row * copy.from_stride, copy.width * sizeof(int));
  }
}

std::function<void()> CpuQueue::record(std::function<void()> work) {
  return [threads = threads_, work] { with_threads(threads, work); };
}

void CpuQueue::switch_stage(Stage stage, StageClock* clock) {
  if (clock == nullptr) return;
  clock->switch_to(stage, std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
}

}  // namespace shoal::kernels::cpu
