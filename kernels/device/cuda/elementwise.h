// Small kernels that are compiled once, in elementwise.cu, so that host code can call them.
#pragma once

#include "kernels/device/cuda/cuda_queue.h"
#include "kernels/device/device.h"

namespace shoal::kernels::cuda {

void clear_bytes(const CudaQueue& queue, void* memory, std::size_t bytes);
void copy_rows(const CudaQueue& queue, const RowCopy& copy);
void switch_stage(const CudaQueue& queue, StageClock* clock, Stage stage);
/// Whether products may round, and the build has the instructions for it: code for 7.5 also runs on later cards.
bool may_multiply_in_bf16(const CudaQueue& queue);

/// `count` is a multiple of 4.
void round_to_bf16(const CudaQueue& queue, const float* values, int count, std::uint16_t* rounded);

/// Adds up `partials`, [count][size], in a fixed order, which atomics would not keep. With `accumulate`, adds the
/// result to `total` instead of overwriting it.
template <class T>
void sum_partials(const CudaQueue& queue, const T* partials, int count, int size, T* total, bool accumulate = false);

Selector make_selector(Backend backend, int count);

}  // namespace shoal::kernels::cuda
