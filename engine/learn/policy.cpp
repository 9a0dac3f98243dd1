#include <fmt/format.h>
#include <shoal/policy.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/cpu_backend.h"
#include "learn/model.h"
#include "learn/weights_file.h"

namespace shoal {
namespace {

void expect_legal_choices(std::span<const std::uint8_t> masks, std::size_t agents, const detail::Heads& heads) {
  if (masks.size() != agents * heads.total) {
    throw std::invalid_argument(
        fmt::format("{} agents take {} mask values, not {}", agents, agents * heads.total, masks.size()));
  }
  for (std::size_t agent = 0; agent < agents; ++agent) {
    for (int head = 0; head < heads.count; masks = masks.subspan(heads.sizes[head++])) {
      if (std::ranges::max(masks.first(heads.sizes[head])) != 0) continue;
      throw std::invalid_argument(fmt::format("the mask of agent {} allows no choice for head {}", agent, head));
    }
  }
}

}  // namespace

struct Policy::Impl {
  explicit Impl(const learn::Weights& weights) : choices(weights.architecture.choices), model(*backend, weights) {}

  std::vector<int> choices;
  std::unique_ptr<kernels::Backend> backend = kernels::cpu::make_backend(1);
  learn::Model model;
  std::unique_ptr<kernels::Network> network = model.make_network({});  // on the CPU, memory does not follow the rows
  std::uint64_t seed = 0;
  std::uint32_t calls = 0;
};

Policy::Policy(const learn::Weights& weights) : impl_(std::make_unique<Impl>(weights)) {}
Policy::Policy(Policy&&) noexcept = default;
Policy& Policy::operator=(Policy&&) noexcept = default;
Policy::~Policy() = default;

Policy Policy::load(const std::filesystem::path& path, const std::string& name) {
  return Policy(learn::pick_weights(learn::load_weights(path), name));
}

int Policy::observation_size() const { return impl_->model.shape().observation_size; }
ActionSpace Policy::action_space() const { return ActionSpace::multi_discrete(impl_->choices); }

void Policy::reseed(std::uint64_t seed) {
  impl_->seed = seed;
  impl_->calls = 0;
}

void Policy::act(std::span<const float> observations, std::span<int> actions, const ActOptions& options) {
  const detail::Heads& heads = impl_->model.shape().heads;
  const std::size_t agents = observations.size() / observation_size();
  if (agents * observation_size() != observations.size() || agents > std::numeric_limits<int>::max() / 2) {
    throw std::invalid_argument(
        fmt::format("the policy takes {} observed values for each of up to 2^30 agents, but got {}", observation_size(),
                    observations.size()));
  }
  if (!std::ranges::all_of(observations, [](float value) { return std::isfinite(value); })) {
    throw std::invalid_argument("an observed value is not finite");
  }
  if (actions.size() != agents * heads.count) {
    throw std::invalid_argument(
        fmt::format("{} agents need room for {} choices, not {}", agents, agents * heads.count, actions.size()));
  }
  if (!options.masks.empty()) expect_legal_choices(options.masks, agents, heads);

  const std::vector<std::uint8_t> active(agents, 1);
  impl_->network->act({.envs = static_cast<int>(agents),
                       .agents = 1,
                       .action_size = heads.count,
                       .heads = heads,
                       .low = 0,
                       .high = 0,
                       .greedy = options.greedy,
                       .noise = {impl_->seed, 0, 0, nullptr, impl_->calls++},
                       .observations = observations.data(),
                       .active = active.data(),
                       .masks = options.masks.empty() ? nullptr : options.masks.data(),
                       .actions = actions.data(),
                       .log_probs = nullptr});
}

}  // namespace shoal
