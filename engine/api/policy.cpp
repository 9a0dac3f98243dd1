#include <fmt/format.h>
#include <shoal/policy.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/algorithms/model.h"
#include "engine/algorithms/weights_file.h"
#include "kernels/device/cpu/cpu_queue.h"

namespace shoal {
namespace {

bool are_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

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
  explicit Impl(const engine::PolicyWeights& weights) : model(queue, weights.architecture) { model.upload(weights); }

  template <class T>
  void act(std::span<const float> observations, std::span<T> actions, const ActOptions& options,
           float* probabilities = nullptr);

  kernels::cpu::CpuQueue queue{1};
  engine::Model model;
  std::unique_ptr<kernels::Network> network = model.make_network({});  // CPU buffers do not depend on the rows
  std::vector<kernels::Bounds> bounds = kernels::bounds_of(model.shape().action_space());
  std::uint64_t seed = 0;
  std::uint32_t calls = 0;
};

Policy::Policy(const engine::PolicyWeights& weights) : impl_(std::make_unique<Impl>(weights)) {}
Policy::Policy(Policy&&) noexcept = default;
Policy& Policy::operator=(Policy&&) noexcept = default;
Policy::~Policy() = default;

Policy Policy::load(const std::filesystem::path& path, const std::string& name) {
  return Policy(engine::pick_weights(engine::load_weights(path), name));
}

int Policy::observation_size() const { return impl_->model.shape().observation_size; }

std::vector<int> Policy::observation_shape() const {
  const std::vector<int>& shape = impl_->model.shape().observation_shape;
  return shape.empty() ? std::vector{observation_size()} : shape;
}

int Policy::memory_size() const { return impl_->model.shape().nets[kernels::kActor].hidden_state_size; }

ActionSpace Policy::action_space() const { return impl_->model.shape().action_space(); }

void Policy::reseed(std::uint64_t seed) {
  impl_->seed = seed;
  impl_->calls = 0;
}

template <class T>
void Policy::Impl::act(std::span<const float> observations, std::span<T> actions, const ActOptions& options,
                       float* probabilities) {
  const kernels::NetworkShape& shape = model.shape();
  const std::size_t agents = observations.size() / shape.observation_size;
  const auto expect_size = [&](const char* what, std::size_t given, int each) {
    if (given == agents * each) return;
    throw std::invalid_argument(
        fmt::format("the policy takes {} {} for each of {} agents, but got {}", each, what, agents, given));
  };
  if ((shape.continuous_size > 0) != std::is_same_v<T, float>) {
    throw std::invalid_argument(
        fmt::format("the policy's actions are of type {}", shape.continuous_size > 0 ? "float" : "int"));
  }
  if (agents > std::numeric_limits<int>::max() / 2)
    throw std::invalid_argument("the policy acts for up to 2^30 agents at once");
  expect_size("observed values", observations.size(), shape.observation_size);
  expect_size("action values", actions.size(), shape.action_size());
  expect_size("values of ActOptions::memory", options.memory.size(), shape.nets[kernels::kActor].hidden_state_size);
  if (shape.agent_ids > 0 && agents % shape.agent_ids != 0) {
    throw std::invalid_argument(fmt::format(
        "the policy tells {} agents apart by their places, and {} is no multiple of that", shape.agent_ids, agents));
  }
  if (!are_finite(observations)) throw std::invalid_argument("an observed value is not finite");
  if (!are_finite(options.memory)) throw std::invalid_argument("a value of ActOptions::memory is not finite");
  if (!options.masks.empty()) expect_legal_choices(options.masks, agents, shape.heads);

  const std::vector<std::uint8_t> active(agents, 1);
  std::vector<float> log_probs(agents);
  std::vector<float> draws(shape.continuous_size > 0 ? actions.size() : 0);
  network->act({.envs = static_cast<int>(agents),
                .agents = 1,
                .action_size = shape.action_size(),
                .heads = shape.heads,
                .bounds = bounds.data(),
                .greedy = options.greedy,
                .noise = {seed, 0, 0, nullptr, probabilities != nullptr ? calls : calls++},
                .observations = observations.data(),
                .active = active.data(),
                .masks = options.masks.empty() ? nullptr : options.masks.data(),
                .actions = actions.data(),
                .log_probs = log_probs.data(),
                .raw_actions = draws.data(),
                .hidden_state = options.memory.data(),
                .probabilities = probabilities});
  if (!are_finite(log_probs) || !are_finite(draws))
    throw std::invalid_argument("the network's outputs are not finite, since an observed value is too large for it");
}

void Policy::act(std::span<const float> observations, std::span<int> actions, const ActOptions& options) {
  impl_->act(observations, actions, options);
}

void Policy::act(std::span<const float> observations, std::span<float> actions, const ActOptions& options) {
  impl_->act(observations, actions, options);
}

void Policy::probabilities(std::span<const float> observations, std::span<float> chances, const ActOptions& options) {
  const kernels::NetworkShape& shape = impl_->model.shape();
  if (shape.choices.empty()) throw std::invalid_argument("the policy's actions are continuous, and have no choices");
  const std::size_t agents = observations.size() / shape.observation_size;
  if (chances.size() != agents * shape.heads.total) {
    throw std::invalid_argument(
        fmt::format("{} agents have {} choices, not {}", agents, agents * shape.heads.total, chances.size()));
  }
  const auto act_in = [&]<class T>(std::vector<T> actions) {
    impl_->act<T>(observations, actions, options, chances.data());
  };
  const std::size_t values = agents * shape.action_size();
  shape.heads.is_mixed ? act_in(std::vector<float>(values)) : act_in(std::vector<int>(values));
}

}  // namespace shoal
