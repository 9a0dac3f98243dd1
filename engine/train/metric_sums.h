#pragma once

#include <cmath>
#include <deque>

#include "engine/algorithms/shard_sum.h"
#include "engine/sim/shard.h"
#include "kernels/sim/episodes.h"

namespace shoal::engine {

/// Sums an environment's metrics over the episodes that end in a rollout, in three launches however many there are.
class MetricSums {
 public:
  /// How many sums it gives: the count of the episodes, and then one for each name of a metric.
  static int size_for(const Environment& env) {
    return env.metric_names.empty() ? 0 : 1 + static_cast<int>(env.metric_names.size());
  }

  /// `env_steps` are those of the largest shard's rollout.
  MetricSums(const Peers& peers, const Environment& env, std::int64_t env_steps)
      : size_(size_for(env)),
        fan_in_(static_cast<int>(std::cbrt(static_cast<double>(env_steps)))),
        first_(peers.backend, std::size_t{1} * size_ * fan_in_ * fan_in_),
        second_(peers.backend, std::size_t{1} * size_ * fan_in_),
        sum_shards_(peers, size_) {}

  void queue(const std::deque<Shard>& shards, double* sums) const {
    if (size_ == 0) return;
    sum_shards_(sums, [&](int index, double* part) {
      const Shard& shard = shards[index];
      const auto fold = [&]<class Rows>(Rows rows, int length, int parts, double* to) {
        kernels::apply(shard.backend(), kernels::FoldRows<Rows>{rows, length, parts, to, size_ * parts});
      };
      fold(kernels::EndedEpisodes{shard.terminated().data(), shard.truncated().data(), shard.metrics().data()},
           static_cast<int>(shard.terminated().size()), fan_in_ * fan_in_, first_.data());
      fold(kernels::PartialSums{first_.data()}, fan_in_ * fan_in_, fan_in_, second_.data());
      fold(kernels::PartialSums{second_.data()}, fan_in_, 1, part);
    });
  }

 private:
  int size_, fan_in_;
  kernels::Buffer<double> first_, second_;
  ShardSum<double> sum_shards_;
};

}  // namespace shoal::engine
