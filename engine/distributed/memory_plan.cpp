#include "distributed/memory_plan.h"

namespace shoal::distributed {
namespace {

using namespace kernels;

/// Counts allocations, hands out addresses that nothing may touch, and does no work.
class Tally final : public Backend {
 public:
  explicit Tally(Backend& real) : real_(real) {}

  std::uint64_t bytes() const { return bytes_; }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    constexpr std::size_t kPage = 2 << 20;  // CUDA's, for large allocations
    bytes_ += round_up(bytes, bytes >= kPage ? kPage : 512);
    return {std::shared_ptr<void>(), &bytes_};
  }

  std::unique_ptr<Network> make_network(Backend&, const NetworkShape& shape, ModelView model,
                                        NetworkLoad load) override {
    real_.make_network(*this, shape, model, load);
    return nullptr;
  }
  std::unique_ptr<DdpgKernels> make_ddpg_kernels(Backend&, const NetworkShape& shape, const DdpgView& view) override {
    real_.make_ddpg_kernels(*this, shape, view);
    return nullptr;
  }
  std::unique_ptr<RolloutKernels> make_rollout_kernels(Backend&, int rows, int steps, int widest) override {
    real_.make_rollout_kernels(*this, rows, steps, widest);
    return nullptr;
  }

  int ordinal() const override { return real_.ordinal(); }
  int state_tile(const detail::EnvKernels& kernels, const detail::SimShape& shape, int envs) const override {
    return real_.state_tile(kernels, shape, envs);
  }
  void* stream() const override { return nullptr; }
  void zero(void*, std::size_t) override {}
  void upload(void*, const void*, std::size_t) override {}
  void download(void*, const void*, std::size_t) override {}
  void wait() override {}
  void copy(const RowCopy&) override {}
  void copy_words(const WordCopy&) override {}
  void find_not_finite(const ObservedRows&, int*) override {}
  void add(float*, const float*, int) override {}
  void add(double*, const double*, int) override {}
  std::function<void()> record(std::function<void()>) override { return {}; }
  void switch_stage(StageClock*, Stage) override {}
  std::size_t state_index(const StateAddress&) const override { return 0; }
  void simulate(const detail::EnvKernels&, const void*, const detail::SimArgs&) override {}
  void act_uniformly(const ActBatch&) override {}

 private:
  Backend& real_;
  std::uint64_t bytes_ = 0;
};

}  // namespace

std::uint64_t bytes_needed(Backend& backend, const Footprint& footprint, const std::vector<IndexRange>& shards,
                           int num_envs) {
  Tally tally(backend);
  footprint(tally, shards, num_envs);
  return tally.bytes();
}

int largest_that_fits(int least, int most, const std::function<bool(int)>& fits) {
  if (fits(most)) return most;
  if (!fits(least)) return 0;
  while (most - least > 1) {
    const int middle = least + (most - least) / 2;
    (fits(middle) ? least : most) = middle;
  }
  return least;
}

}  // namespace shoal::distributed
