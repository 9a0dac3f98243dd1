#pragma once

#include "kernels/device/backend.h"

namespace shoal::kernels::cpu {

/// Does each piece of work as it is queued. No result depends on the number of threads.
class CpuQueue final : public Queue, private Allocator {
 public:
  explicit CpuQueue(int threads) : threads_(threads) {}

  int threads() const { return threads_; }
  int ordinal() const override { return -1; }
  void* stream() const override { return nullptr; }
  Allocator& allocator() override { return *this; }

  void zero(void* memory, std::size_t bytes) override { std::memset(memory, 0, bytes); }
  void copy(const RowCopy& copy) override;
  void upload(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
  void download(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
  void wait() override {}
  std::function<void()> record(std::function<void()> work) override;
  void switch_stage(Stage stage, StageClock* clock) override;

 private:
  std::shared_ptr<void> allocate(std::size_t bytes, const void* contents) override;

  int threads_;
};

inline int threads_of(Backend backend) { return static_cast<CpuQueue&>(backend.queue).threads(); }

}  // namespace shoal::kernels::cpu
