// CUDA forbids synchronising a GPU while any of its streams is being captured, and answers by invalidating the capture.
// Runs that share a GPU from several threads therefore lock captures against synchronising calls.
#pragma once

#include <map>
#include <mutex>
#include <shared_mutex>

#include "kernels/device/cuda/status.h"

namespace shoal::kernels::cuda {

/// One lock per GPU. Captures hold it shared. Calls that may synchronise the GPU hold it exclusively.
inline std::shared_mutex& capture_mutex(int ordinal) {
  static std::mutex guard;
  static auto& mutexes = *new std::map<int, std::shared_mutex>;  // outlives the static objects that hold GPU memory
  const std::scoped_lock lock(guard);
  return mutexes[ordinal];
}

/// `release_on`, for a call that synchronises the GPU, as cudaFree and cublasDestroy do.
template <class Release>
void release_between_captures(int ordinal, const Release& release) noexcept {
  release_on(ordinal, [&] {
    const std::scoped_lock lock(capture_mutex(ordinal));
    return release();
  });
}

}  // namespace shoal::kernels::cuda
