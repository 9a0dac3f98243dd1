// How much memory a job needs and has, worked out before any is allocated.
#pragma once

#include "engine/cluster/job.h"

namespace shoal::engine {

/// What a device will need. Sizes are in bytes.
struct Needs {
  double total() const { return buffers + graphs; }

  double buffers = 0;
  double graphs = 0;
  SumSizes sums = {};
};

/// Stands in for a device's allocator and its reducer, and counts what is asked of them.
class DryRun final : kernels::Allocator, Reducer {
 public:
  DryRun(kernels::Queue& queue, bool has_graphs, bool has_nccl)
      : queue_(queue), has_graphs_(has_graphs), has_nccl_(has_nccl) {}

  const Needs& needs() const { return needs_; }
  kernels::Backend backend() { return {queue_, *this}; }
  /// Null unless the sums go over NCCL.
  Reducer* reducer() { return has_nccl_ ? this : nullptr; }
  /// Counts copies on the host, which come out of the same memory if the device is the CPU.
  void add_host_copies(double bytes) { needs_.buffers += queue_.ordinal() < 0 ? bytes : 0; }

  /// Counts the graph that recording `work` would give, without queuing it.
  void add_graph(const std::function<void()>& work) {
    // Work that is far too large would take long even to count.
    if ((!has_graphs_ && !has_nccl_) ||
        needs_.buffers > std::max(64e9, static_cast<double>(kernels::cuda::free_memory(queue_.ordinal()))))
      return;
    own_nodes_ = 0;
    const auto launches = static_cast<double>(queue_.count_launches(work));
    if (has_graphs_) needs_.graphs += (launches + own_nodes_) * kernels::cuda::kGraphNodeBytes;
  }

 private:
  bool only_counts() const override { return true; }
  std::shared_ptr<void> allocate(std::size_t bytes, const void* /*contents*/) override {
    constexpr std::size_t kPage = 2 << 20;  // CUDA's granularity for large allocations
    needs_.buffers += static_cast<double>(kernels::round_up(bytes, bytes >= kPage ? kPage : 512));
    return {std::shared_ptr<void>(), &needs_};
  }

  void sum(float* /*values*/, int size) override { count_sum(needs_.sums.floats, size); }
  void sum(double* /*values*/, int size) override { count_sum(needs_.sums.doubles, size); }
  void queue_start() override { ++own_nodes_; }
  void count_sum(std::set<int>& sizes, int size) {
    sizes.insert(size);
    own_nodes_ += 3;  // with a mark of progress on either side
  }

  kernels::Queue& queue_;
  bool has_graphs_, has_nccl_;
  Needs needs_;
  double own_nodes_ = 0;
};

/// Constructs and destroys, on a DryRun, all that a device holds. Its arguments include the shards and `num_envs`.
using Footprint = std::function<void(DryRun&, const std::vector<kernels::IndexRange>&, int)>;

/// Whether a device takes its agents one step at a time, or also learns from whole sequences of their steps.
enum class Work { kSteps, kSequences };

/// Returns `num_envs`, or for `auto` as many environments as fill the devices and fit on every rank. Refuses a count
/// that does not fit. Every rank must call it.
int plan_envs(Job& job, const Settings& settings, const Footprint& footprint, Work work = Work::kSteps);

/// How many of `wanted` environments fit at once, for work that can take them in turns. Throws if none fits.
int envs_at_once(Job& job, int wanted, const Footprint& footprint);

/// Where `ulimit` bounds the address space, starts the calling thread's OpenMP threads, so that the plan counts their
/// stacks. Throws if the stacks do not fit, since OpenMP would end the process.
void reserve_threads(int threads);

}  // namespace shoal::engine
