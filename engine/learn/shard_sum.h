#pragma once

#include "backend.h"

namespace shoal::learn {

/// Adds up a vector that each shard computes.
template <class T>
class ShardSum {
 public:
  ShardSum(kernels::Backend& backend, int shards, int size)
      : backend_(backend), shards_(shards), size_(size), next_(backend, shards > 1 ? size : 0) {}

  /// `write(shard, vector)` overwrites the vector with that shard's part.
  void operator()(T* total, const std::function<void(int, T*)>& write) const {
    write(0, total);
    for (int shard = 1; shard < shards_; ++shard) {
      write(shard, next_.data());
      backend_.add(total, next_.data(), size_);
    }
  }

 private:
  kernels::Backend& backend_;
  int shards_;
  int size_;
  kernels::Buffer<T> next_;
};

/// The same for `count` of the kernels' structs of doubles.
template <class Sums>
class ShardStatistics {
 public:
  ShardStatistics(kernels::Backend& backend, int shards, int count = 1)
      : sum_(backend, shards, count * kernels::kTerms<Sums>) {}

  void operator()(Sums* total, const std::function<void(int, Sums*)>& write) const {
    sum_(reinterpret_cast<double*>(total),
         [&](int shard, double* part) { write(shard, reinterpret_cast<Sums*>(part)); });
  }

 private:
  ShardSum<double> sum_;
};

}  // namespace shoal::learn
