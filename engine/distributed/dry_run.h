#pragma once

#include <set>

#include "backend.h"
#include "distributed/reducer.h"

namespace shoal::distributed {

/// What a device will need. Sizes are in bytes.
struct Needs {
  double total() const { return buffers + graphs; }

  double buffers = 0;
  double graphs = 0;
  std::set<int> float_sums = {};  // the sizes of the sums over all devices
  std::set<int> double_sums = {};
};

/// Stands in for a back end and its reducer. It counts allocations and graph nodes, hands out addresses that nothing
/// may touch, and does no work.
class DryRun final : public kernels::Backend, public Reducer {
 public:
  DryRun(kernels::Backend& real, bool has_graphs, bool has_nccl)
      : real_(real), has_graphs_(has_graphs), has_nccl_(has_nccl) {}

  const Needs& needs() const { return needs_; }
  /// Null unless the sums go over NCCL.
  Reducer* reducer() { return has_nccl_ ? this : nullptr; }
  /// Counts copies on the host, which come out of the same memory if the device is the CPU.
  void add_host_copies(double bytes) { needs_.buffers += ordinal() < 0 ? bytes : 0; }

  std::shared_ptr<void> allocate(std::size_t bytes) override;
  std::function<void()> record(std::function<void()> work) override;
  std::unique_ptr<kernels::Network> make_network(Backend&, const kernels::NetworkShape& shape, kernels::ModelView model,
                                                 kernels::NetworkLoad load) override;
  std::unique_ptr<kernels::DdpgKernels> make_ddpg_kernels(Backend&, const kernels::NetworkShape& shape,
                                                          const kernels::DdpgView& view) override;
  std::unique_ptr<kernels::RolloutKernels> make_rollout_kernels(Backend&, int rows, int steps, int widest) override;

  int ordinal() const override { return real_.ordinal(); }
  int state_tile(const detail::EnvKernels& kernels, const detail::SimShape& shape, int envs) const override {
    return real_.state_tile(kernels, shape, envs);
  }
  std::size_t state_index(const kernels::StateAddress&) const override { return 0; }
  void* stream() const override { return nullptr; }
  void upload(void*, const void*, std::size_t) override {}
  void download(void*, const void*, std::size_t) override {}
  void wait() override {}

  void zero(void*, std::size_t) override { ++nodes_; }
  void copy(const kernels::RowCopy&) override { ++nodes_; }
  void copy_words(const kernels::WordCopy&) override { ++nodes_; }
  void find_not_finite(const kernels::ObservedRows&, int*) override { ++nodes_; }
  void add(float*, const float*, int) override { ++nodes_; }
  void add(double*, const double*, int) override { ++nodes_; }
  void switch_stage(kernels::StageClock*, kernels::Stage) override { ++nodes_; }
  void simulate(const detail::EnvKernels&, const void*, const detail::SimArgs&) override { ++nodes_; }
  void act_uniformly(const kernels::ActBatch&) override { ++nodes_; }

  void sum(float*, int size) override { count_sum(needs_.float_sums, size); }
  void sum(double*, int size) override { count_sum(needs_.double_sums, size); }
  void queue_start() override { ++nodes_; }

 private:
  void count_sum(std::set<int>& sizes, int size) {
    sizes.insert(size);
    nodes_ += 3;  // with a mark of progress on either side
  }

  kernels::Backend& real_;
  bool has_graphs_, has_nccl_;
  Needs needs_;
  double nodes_ = 0;  // of the work being recorded
};

}  // namespace shoal::distributed
