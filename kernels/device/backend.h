// What host code needs of the CPU or a GPU: memory, and a queue of work. device.h has what kernels need.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "kernels/device/modules.h"
#include "kernels/device/prelude.h"

namespace shoal::kernels {

class Allocator {
 public:
  virtual ~Allocator() = default;

  /// Aligned to 64 bytes, and holding `contents` or else zeros. The memory may outlive the allocator.
  virtual std::shared_ptr<void> allocate(std::size_t bytes, const void* contents) = 0;
  /// True in a dry run, which only measures a job's memory: the addresses returned must never be accessed.
  virtual bool only_counts() const { return false; }
};

enum Stage { kActing, kSimulating, kAdvantages, kGradient, kAllReduce, kOptimizer, kOtherWork, kStages };

inline constexpr std::array<const char*, kStages> kStageNames{"act",        "step",      "advantages", "gradient",
                                                              "all_reduce", "optimizer", "other"};

/// Adds up where a device's time goes, on that device.
struct StageClock {
  /// Switching to kStages stops the clock.
  SHOAL_FN void switch_to(Stage next, std::uint64_t now) {
    if (since != 0 && stage != kStages) nanoseconds[stage] += now - since;
    stage = next;
    since = now;
  }

  std::uint64_t nanoseconds[kStages];
  std::uint64_t since;
  Stage stage;
};

/// Copies `rows` runs of `width` 32-bit words.
struct RowCopy {
  void* to;
  const void* from;
  std::size_t width;
  int rows = 1;
  std::size_t to_stride = 0, from_stride = 0;
};

/// Work runs in the order in which it is queued, and only `download` and `wait` block.
class Queue {
 public:
  virtual ~Queue() = default;

  /// The CUDA ordinal, or -1 for the CPU.
  virtual int ordinal() const = 0;
  /// The cudaStream_t that it queues on, or null for the CPU.
  virtual void* stream() const = 0;
  virtual Allocator& allocator() = 0;
  /// Whether matrix products may round their factors to fewer bits than fp32 has.
  virtual bool may_round() const = 0;

  virtual void zero(void* memory, std::size_t bytes) = 0;
  virtual void copy(const RowCopy& copy) = 0;
  /// `from` may be reused at once.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  virtual void wait() = 0;
  /// Makes another stream wait for what is queued.
  virtual void hand_over(void* /*stream*/) {}

  /// Returns a function that queues what `work` does, the same way each time. `work` must not allocate, upload or
  /// download.
  virtual std::function<void()> record(std::function<void()> work) = 0;
  /// Calls `work(index)` for each index below `count`. Within a GPU's graph, calls that queue the same kernels at the
  /// same sizes share their launches, so none may write what another reads or writes in the same launch.
  virtual void share_launches(int count, const std::function<void(int)>& work) {
    for (int index = 0; index < count; ++index) work(index);
  }
  /// At most how many nodes a CUDA graph of `work` would have. It queues nothing, and the CPU does not even call
  /// `work`.
  virtual std::int64_t count_launches(const std::function<void()>& /*work*/) { return 0; }
  /// Names the work that follows for a profiler, and times it on `clock` unless that is null. kStages ends the stage.
  virtual void switch_stage(Stage stage, StageClock* clock) = 0;
};

/// A queue, and where the buffers for its work come from.
struct Backend {
  Backend(Queue& queue) : Backend(queue, queue.allocator()) {}
  Backend(Queue& queue, Allocator& allocator) : queue(queue), allocator(allocator) {}

  bool is_gpu() const { return queue.ordinal() >= 0; }

  Queue& queue;
  Allocator& allocator;
};

/// A typed allocation. Copies share it.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Backend backend, std::size_t size, const T* contents = nullptr)
      : memory_(size > 0 ? backend.allocator.allocate(size * sizeof(T), contents) : nullptr), size_(size) {}
  Buffer(Backend backend, const std::vector<T>& values) : Buffer(backend, values.size(), values.data()) {}

  T* data() const { return static_cast<T*>(memory_.get()); }
  std::size_t size() const { return size_; }

  void zero(Backend backend) const {
    if (size_ > 0) backend.queue.zero(data(), size_ * sizeof(T));
  }
  void copy_from(Backend backend, const Buffer& other) const {
    static_assert(sizeof(T) % 4 == 0);
    if (size_ > 0) backend.queue.copy({data(), other.data(), size_ * sizeof(T) / 4});
  }
  void upload(Backend backend, std::span<const T> values) const {
    if (!values.empty()) backend.queue.upload(data(), values.data(), values.size_bytes());
  }
  void upload(Backend backend, const T& first) const { backend.queue.upload(data(), &first, sizeof first); }
  std::vector<T> download(Backend backend) const {
    std::vector<T> values(size_);
    if (size_ > 0) backend.queue.download(values.data(), data(), size_ * sizeof(T));
    return values;
  }

 private:
  std::shared_ptr<void> memory_;
  std::size_t size_ = 0;
};

class CpuDevice;
template <class Value>
class CudaDevice;

template <class Function>
Function* instance_for(Backend backend, Function* on_cpu) {
  return backend.is_gpu() ? offered<Function*>() : on_cpu;
}

}  // namespace shoal::kernels

/// Picks the instance of a function template whose first template argument is the back end's device. compiled.h says
/// how the instances are made.
#define SHOAL_DISPATCH(backend, function, ...) \
  ::shoal::kernels::instance_for(backend, &function<::shoal::kernels::CpuDevice __VA_OPT__(, ) __VA_ARGS__>)

/// Follows an instance's definition, so that SHOAL_DISPATCH finds it in the CUDA module. No other function that is
/// offered may have the same signature.
#ifdef __CUDACC__
#define SHOAL_OFFER(function, ...)                                          \
  [[maybe_unused]] static const bool SHOAL_NUMBERED(kIsOffered, __LINE__) = \
      ::shoal::kernels::offer(&function<::shoal::kernels::CudaDevice<float> __VA_OPT__(, ) __VA_ARGS__>);
#define SHOAL_NUMBERED(name, number) SHOAL_PASTED(name, number)
#define SHOAL_PASTED(name, number) name##number
#else
#define SHOAL_OFFER(function, ...)
#endif
