// Small kernels that are compiled once, in elementwise.cu, so that host code can call them.
#pragma once

#include "kernels/device/backend.h"
#include "kernels/device/cuda/stream.h"

namespace shoal::kernels::cuda {

void copy_rows(const Stream& stream, const RowCopy& copy);
void switch_stage(const Stream& stream, StageClock* clock, Stage stage);
/// `count` is a multiple of 4.
void round_to_bf16(const Stream& stream, const float* values, int count, std::uint16_t* rounded);

/// Adds up `partials`, [count][size], in a fixed order, which atomics would not keep. With `accumulate`, adds the
/// result to `total` instead of overwriting it.
template <class T>
void sum_partials(const Stream& stream, const T* partials, int count, int size, T* total, bool accumulate = false);

/// Lists the indices of the flags that are set, in ascending order.
class Selector {
 public:
  Selector(Backend backend, int count);

  void operator()(const std::uint8_t* flags, int* indices, int* found) const;

 private:
  /// With null `storage`, it only returns how many bytes of storage CUB needs.
  std::size_t select(void* storage, std::size_t bytes, const std::uint8_t* flags, int* indices, int* found) const;

  const Stream& stream_;
  int count_;
  Buffer<std::byte> storage_;
};

}  // namespace shoal::kernels::cuda
