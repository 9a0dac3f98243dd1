#include "distributed/dry_run.h"

#include "cuda/graph_nodes.h"

namespace shoal::distributed {
namespace {

using namespace kernels;
using cuda::GraphNodes;

class CountingNetwork final : public Network {
 public:
  CountingNetwork(Backend& memory, GraphNodes cost, double& nodes) : Network(memory, {}), cost_(cost), nodes_(nodes) {}

  std::string description() const override { return ""; }
  void parameters_changed() override { ++nodes_; }
  void act(const ActBatch&) override { nodes_ += cost_.act(); }
  void estimate_values(const RolloutView& rollout) override { nodes_ += cost_.estimate_values(rollout); }
  void compute_gradient(const RolloutView&, const Minibatch&, float*) override { nodes_ += cost_.compute_gradient(); }
  void optimize(const AdamStep&) override { nodes_ += GraphNodes::kPerReduction; }

 private:
  GraphNodes cost_;
  double& nodes_;
};

class CountingDdpg final : public DdpgKernels {
 public:
  CountingDdpg(GraphNodes cost, int batch_size, double& nodes) : cost_(cost), batch_size_(batch_size), nodes_(nodes) {}

  void explore(const Explore& explore) override { nodes_ += cost_.chunks(explore.batch.rows()); }
  void remember(const Remember& remember) override { nodes_ += cost_.chunks(remember.rollout.sample_count()); }
  void compute_critic_gradient(const ReplayBatch&, float*) override { nodes_ += cost_.critic_gradient(batch_size_); }
  void compute_actor_gradient(const ReplayBatch&, float*) override { nodes_ += cost_.actor_gradient(batch_size_); }
  void take_critic_fit(AdvantageSums*) override { nodes_ += GraphNodes::kPerReduction; }
  void optimize(const AdamStep&) override { nodes_ += GraphNodes::kPerReduction; }
  void follow(float) override { ++nodes_; }

 private:
  GraphNodes cost_;
  int batch_size_;
  double& nodes_;
};

class CountingScans final : public RolloutKernels {
 public:
  explicit CountingScans(double& nodes) : nodes_(nodes) {}

  void sum_episodes(const SumEpisodes&, EpisodeSums*) override { reduce(); }
  void estimate_advantages(const EstimateAdvantages&, AdvantageSums*) override { reduce(); }
  void count_successes(const CountSuccesses&, SuccessSums*) override { reduce(); }
  void list_live(const RolloutView&, int*, int*) override { reduce(); }
  void sum_observations(const ObservedRows&, const float*, ShiftedSums*) override { reduce(); }
  void drop_failures(const DropFailures&) override { ++nodes_; }
  void shuffle(const Shuffle&) override { ++nodes_; }
  void rescale_values(const RescaleValues&) override { ++nodes_; }
  void update_normalizer(const NormalizerUpdate&) override { ++nodes_; }

 private:
  void reduce() { nodes_ += GraphNodes::kPerReduction; }

  double& nodes_;
};

}  // namespace

std::shared_ptr<void> DryRun::allocate(std::size_t bytes) {
  constexpr std::size_t kPage = 2 << 20;  // CUDA's, for large allocations
  needs_.buffers += static_cast<double>(round_up(bytes, bytes >= kPage ? kPage : 512));
  return {std::shared_ptr<void>(), &needs_};
}

std::function<void()> DryRun::record(std::function<void()> work) {
  nodes_ = 0;
  if (has_graphs_ || has_nccl_) work();
  if (has_graphs_) needs_.graphs += nodes_ * cuda::kGraphNodeBytes;
  return {};
}

std::unique_ptr<Network> DryRun::make_network(Backend&, const NetworkShape& shape, ModelView model, NetworkLoad load) {
  const bool is_fused = real_.make_network(*this, shape, model, load)->is_fused();
  return std::make_unique<CountingNetwork>(*this, GraphNodes(shape, load, is_fused), nodes_);
}

std::unique_ptr<DdpgKernels> DryRun::make_ddpg_kernels(Backend&, const NetworkShape& shape, const DdpgView& view) {
  real_.make_ddpg_kernels(*this, shape, view);
  return std::make_unique<CountingDdpg>(GraphNodes(shape, {}, /*is_fused=*/false), view.batch_size, nodes_);
}

std::unique_ptr<RolloutKernels> DryRun::make_rollout_kernels(Backend&, int rows, int steps, int widest) {
  real_.make_rollout_kernels(*this, rows, steps, widest);
  return std::make_unique<CountingScans>(nodes_);
}

}  // namespace shoal::distributed
