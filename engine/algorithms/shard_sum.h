#pragma once

#include "engine/algorithms/reducer.h"
#include "engine/algorithms/stage_timer.h"
#include "kernels/device/vectors.h"

namespace shoal::engine {

/// One device's place in a job.
struct Peers {
  kernels::Backend backend;
  int shards;        // on this device
  Reducer* reducer;  // null where it is the only device
  StageTimer& stages;
};

/// Adds up a vector that each shard computes: first on this device, then over all devices. `T` is float, or a struct
/// that holds only doubles.
template <class T>
class ShardSum {
 public:
  explicit ShardSum(const Peers& peers, int count = 1)
      : peers_(peers), size_(count * sizeof(T) / sizeof(Term)), next_(peers.backend, peers.shards > 1 ? count : 0) {}

  /// `write(shard, vector)` overwrites the vector with that shard's part.
  void operator()(T* total, const std::function<void(int, T*)>& write) const {
    write(0, total);
    for (int shard = 1; shard < peers_.shards; ++shard) {
      write(shard, next_.data());
      kernels::apply(peers_.backend, kernels::AddVector<Term>{terms(total), terms(next_.data()), size_});
    }
    if (peers_.reducer == nullptr) return;
    const kernels::Stage before = peers_.stages.enter(kernels::kAllReduce);
    peers_.reducer->sum(terms(total), size_);
    peers_.stages.enter(before);
  }

 private:
  using Term = std::conditional_t<std::is_same_v<T, float>, float, double>;

  static Term* terms(T* vector) { return reinterpret_cast<Term*>(vector); }

  Peers peers_;
  int size_;  // in terms
  kernels::Buffer<T> next_;
};

}  // namespace shoal::engine
