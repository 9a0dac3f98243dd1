#pragma once

#include "engine/algorithms/reducer.h"
#include "engine/algorithms/stage_timer.h"
#include "kernels/device/device.h"
#include "kernels/device/vectors.h"

namespace shoal::engine {

/// One device's place in a job.
struct Peers {
  kernels::Backend backend;
  int shards;        // on this device
  Reducer* reducer;  // null where it is the only device
  StageTimer& stages;
};

/// Adds up a vector that each shard computes: first on this device, then over all devices.
template <class T>
class ShardSum {
 public:
  ShardSum(const Peers& peers, int size)
      : peers_(peers), size_(size), next_(peers.backend, peers.shards > 1 ? size : 0) {}

  /// `write(shard, vector)` overwrites the vector with that shard's part.
  void operator()(T* total, const std::function<void(int, T*)>& write) const {
    write(0, total);
    for (int shard = 1; shard < peers_.shards; ++shard) {
      write(shard, next_.data());
      kernels::apply(peers_.backend, kernels::AddVector<T>{total, next_.data(), size_});
    }
    if (peers_.reducer == nullptr) return;
    const kernels::Stage before = peers_.stages.enter(kernels::kAllReduce);
    peers_.reducer->sum(total, size_);
    peers_.stages.enter(before);
  }

 private:
  Peers peers_;
  int size_;
  kernels::Buffer<T> next_;
};

/// A ShardSum of `count` structs that hold only doubles.
template <class Sums>
class ShardStatistics {
 public:
  explicit ShardStatistics(const Peers& peers, int count = 1) : sum_(peers, count * kernels::kTerms<Sums>) {}

  void operator()(Sums* total, const std::function<void(int, Sums*)>& write) const {
    sum_(reinterpret_cast<double*>(total),
         [&](int shard, double* part) { write(shard, reinterpret_cast<Sums*>(part)); });
  }

 private:
  ShardSum<double> sum_;
};

}  // namespace shoal::engine
