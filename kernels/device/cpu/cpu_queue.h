#pragma once

#include <fmt/format.h>

#include <chrono>
#include <stdexcept>

#include "kernels/device/backend.h"
#include "kernels/device/cpu/bf16.h"
#include "kernels/device/cpu/thread_pool.h"

namespace shoal::kernels::cpu {

/// Does each piece of work as it is queued. No result depends on the number of threads.
class CpuQueue final : public Queue, private Allocator {
 public:
  static CpuQueue& of(Backend backend) { return static_cast<CpuQueue&>(backend.queue); }

  /// `bf16` is for the factors of matrix products, where the processor is quicker for it.
  explicit CpuQueue(int threads, bool bf16 = false)
      : threads_(threads), in_fp32_(bf16 && has_quick_bf16() ? std::make_unique<CpuQueue>(threads) : nullptr) {}

  int threads() const { return threads_; }
  bool may_round() const override { return in_fp32_ != nullptr; }
  /// A queue like this one, whose products do not round.
  CpuQueue& in_fp32() { return may_round() ? *in_fp32_ : *this; }
  int ordinal() const override { return -1; }
  void* stream() const override { return nullptr; }
  Allocator& allocator() override { return *this; }

  void zero(void* memory, std::size_t bytes) override { std::memset(memory, 0, bytes); }

  void copy(const RowCopy& copy) override {
    for (int row = 0; row < copy.rows; ++row) {
      std::memcpy(static_cast<int*>(copy.to) + row * copy.to_stride,
                  static_cast<const int*>(copy.from) + row * copy.from_stride, copy.width * sizeof(int));
    }
  }

  void upload(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
  void download(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
  void wait() override {}
  std::function<void()> record(std::function<void()> work) override {
    return [threads = threads_, work] { with_threads(threads, work); };
  }

  void switch_stage(Stage stage, StageClock* clock) override {
    if (clock == nullptr) return;
    clock->switch_to(stage, std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
  }

 private:
  std::shared_ptr<void> allocate(std::size_t bytes, const void* contents) override {
    std::size_t space = bytes + 2 * kCacheLine;
    void* start = std::calloc(space, 1);
    if (start == nullptr) {
      throw std::runtime_error(
          fmt::format("out of memory, with {} MB more to allocate; lower num_envs or train.rollout_steps",
                      divide_up(bytes, 1 << 20)));
    }
    std::shared_ptr<void> owner(start, &std::free);
    std::align(kCacheLine, bytes, start, space);
    if (contents != nullptr) std::memcpy(start, contents, bytes);
    return {owner, start};
  }

  int threads_;
  std::unique_ptr<CpuQueue> in_fp32_;
};

inline int threads_of(Backend backend) { return CpuQueue::of(backend).threads(); }

}  // namespace shoal::kernels::cpu
