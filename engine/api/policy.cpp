#include <fmt/format.h>
#include <shoal/policy.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "engine/algorithms/model.h"
#include "engine/algorithms/weights_file.h"
#include "engine/cluster/group.h"
#include "engine/placement/place.h"
#include "kernels/device/cpu/cpu_queue.h"

namespace shoal {
namespace {

bool are_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

void expect_size(const char* what, std::size_t given, std::size_t agents, int each) {
  if (given == agents * each) return;
  throw std::invalid_argument(
      fmt::format("the policy takes {} {} for each of {} agents, but got {}", each, what, agents, given));
}

void expect_legal_choices(std::span<const std::uint8_t> masks, std::size_t agents, const detail::Heads& heads) {
  for (std::size_t agent = 0; agent < agents; ++agent) {
    for (int head = 0; head < heads.count; masks = masks.subspan(heads.sizes[head++])) {
      if (std::ranges::max(masks.first(heads.sizes[head])) != 0) continue;
      throw std::invalid_argument(fmt::format("the mask of agent {} allows no choice for head {}", agent, head));
    }
  }
}

std::shared_ptr<kernels::Queue> open_queue(const PolicyOptions& options) {
  const int ordinal =
      options.device == "cpu"
          ? engine::DeviceList::kCpu
          : engine::devices_of(place(engine::survey_machine(options.device), options.device)).for_index(0);
  if (ordinal == engine::DeviceList::kCpu) return std::make_shared<kernels::cpu::CpuQueue>(1);
  return kernels::cuda::open_queue(ordinal, {.stream = options.stream});
}

/// A network, and what it needs besides its inputs to act for up to `rows` agents.
struct Actor {
  Actor(kernels::Backend backend, const engine::PolicyWeights& weights, int rows)
      : model(backend, weights.architecture),
        network(model.make_network({.act_rows = rows})),
        bounds(backend, kernels::bounds_of(weights.architecture.action_space())),
        active(backend, std::vector<std::uint8_t>(rows, 1)),
        log_probs(backend, rows),
        draws(backend, static_cast<std::size_t>(rows) * weights.architecture.action_size()),
        unwanted_actions(backend, draws.size()) {
    model.upload(weights);
  }

  engine::Model model;
  std::unique_ptr<kernels::Network> network;
  kernels::Buffer<kernels::Bounds> bounds;
  kernels::Buffer<std::uint8_t> active;
  kernels::Buffer<float> log_probs, draws, unwanted_actions;
};

}  // namespace

struct Policy::Impl {
  Impl(engine::PolicyWeights own, const PolicyOptions& options) : queue(open_queue(options)), weights(std::move(own)) {}

  bool is_on_cpu() const { return queue->ordinal() < 0; }

  template <class Observed>
  kernels::ActBatch batch_for(std::span<const Observed> observations, const ActOptions& options) {
    const std::size_t agents = observations.size() / shape.observation_size;
    if (agents > std::numeric_limits<int>::max() / 2)
      throw std::invalid_argument("the policy acts for up to 2^30 agents at once");
    expect_size("observed values", observations.size(), agents, shape.observation_size);
    expect_size("values of ActOptions::memory", options.memory.size(), agents,
                shape.nets[kernels::kActor].hidden_state_size);
    if (!options.masks.empty()) expect_size("mask values", options.masks.size(), agents, shape.heads.total);
    if (shape.agent_ids > 0 && agents % shape.agent_ids != 0) {
      throw std::invalid_argument(fmt::format(
          "the policy tells {} agents apart by their places, and {} is no multiple of that", shape.agent_ids, agents));
    }
    constexpr bool kAreFloats = std::is_same_v<Observed, float>;
    if (is_on_cpu()) {
      if constexpr (kAreFloats) {
        if (!are_finite(observations)) throw std::invalid_argument("an observed value is not finite");
      }
      if (!are_finite(options.memory)) throw std::invalid_argument("a value of ActOptions::memory is not finite");
      if (!options.masks.empty()) expect_legal_choices(options.masks, agents, shape.heads);
    }

    // It grows by powers of two, since making one copies the weights.
    if (actor == nullptr || actor->active.size() < agents)
      actor = std::make_unique<Actor>(*queue, weights, static_cast<int>(std::bit_ceil(agents)));
    return {.envs = static_cast<int>(agents),
            .agents = 1,
            .action_size = shape.action_size(),
            .heads = shape.heads,
            .bounds = actor->bounds.data(),
            .greedy = options.greedy,
            .noise = {seed, 0, 0, nullptr, calls},
            .observations = {const_cast<Observed*>(observations.data()),
                             kAreFloats ? ObservationType::kFloat : ObservationType::kByte},
            .active = actor->active.data(),
            .masks = options.masks.empty() ? nullptr : options.masks.data(),
            .actions = actor->unwanted_actions.data(),
            .log_probs = actor->log_probs.data(),
            .raw_actions = shape.continuous_size > 0 ? actor->draws.data() : nullptr,
            .hidden_state = options.memory.data()};
  }

  void run(const kernels::ActBatch& batch) const {
    if (batch.envs == 0) return;
    actor->network->act(batch);
    const std::size_t agents = batch.envs, draws = batch.raw_actions != nullptr ? agents * batch.action_size : 0;
    if (is_on_cpu() && !(are_finite({batch.log_probs, agents}) && are_finite({batch.raw_actions, draws})))
      throw std::invalid_argument("the network's outputs are not finite, since an observed value is too large for it");
  }

  template <class Observed, class Action>
  void act(std::span<const Observed> observations, std::span<Action> actions, const ActOptions& options) {
    if ((shape.continuous_size > 0) != std::is_same_v<Action, float>) {
      throw std::invalid_argument(
          fmt::format("the policy's actions are of type {}", shape.continuous_size > 0 ? "float" : "int"));
    }
    kernels::ActBatch batch = batch_for(observations, options);
    expect_size("action values", actions.size(), batch.envs, shape.action_size());
    batch.actions = actions.data();
    ++calls;
    run(batch);
  }

  template <class Observed>
  void probabilities(std::span<const Observed> observations, std::span<float> chances, const ActOptions& options) {
    if (shape.choices.empty()) throw std::invalid_argument("the policy's actions are continuous, and have no choices");
    kernels::ActBatch batch = batch_for(observations, options);
    expect_size("choices", chances.size(), batch.envs, shape.heads.total);
    batch.probabilities = chances.data();
    run(batch);
  }

  std::shared_ptr<kernels::Queue> queue;  // the arrays of `zeros` share it
  engine::PolicyWeights weights;
  kernels::NetworkShape shape{weights.architecture};
  std::unique_ptr<Actor> actor;
  std::uint64_t seed = 0;
  std::uint32_t calls = 0;
};

Policy::Policy(const engine::PolicyWeights& weights, const PolicyOptions& options)
    : impl_(std::make_unique<Impl>(weights, options)) {}
Policy::Policy(Policy&&) noexcept = default;
Policy& Policy::operator=(Policy&&) noexcept = default;
Policy::~Policy() = default;

Policy Policy::load(const std::filesystem::path& path, const std::string& name, const PolicyOptions& options) {
  return Policy(engine::pick_weights(engine::load_weights(path), name), options);
}

int Policy::observation_size() const { return impl_->shape.observation_size; }

std::vector<int> Policy::observation_shape() const {
  const std::vector<int>& shape = impl_->shape.observation_shape;
  return shape.empty() ? std::vector{observation_size()} : shape;
}

int Policy::memory_size() const { return impl_->shape.nets[kernels::kActor].hidden_state_size; }
ActionSpace Policy::action_space() const { return impl_->shape.action_space(); }
int Policy::device() const { return impl_->queue->ordinal(); }
void Policy::hand_over(void* stream) const { impl_->queue->hand_over(stream); }

template <class T>
Array<T> Policy::zeros(const std::vector<std::int64_t>& shape) const {
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; }))
    throw std::invalid_argument("a shape cannot have a negative extent");
  const kernels::Buffer<T> memory(*impl_->queue,
                                  std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies()));
  return {memory.data(), shape, device(), nullptr,
          [queue = impl_->queue, memory](void* to, const void* from, std::size_t bytes) {
            queue->download(to, from, bytes);
          }};
}
template Array<int> Policy::zeros(const std::vector<std::int64_t>&) const;
template Array<float> Policy::zeros(const std::vector<std::int64_t>&) const;

void Policy::reseed(std::uint64_t seed) {
  impl_->seed = seed;
  impl_->calls = 0;
}

void Policy::act(std::span<const float> observations, std::span<int> actions, const ActOptions& options) {
  impl_->act(observations, actions, options);
}

void Policy::act(std::span<const float> observations, std::span<float> actions, const ActOptions& options) {
  impl_->act(observations, actions, options);
}

void Policy::act(std::span<const std::uint8_t> observations, std::span<int> actions, const ActOptions& options) {
  impl_->act(observations, actions, options);
}

void Policy::act(std::span<const std::uint8_t> observations, std::span<float> actions, const ActOptions& options) {
  impl_->act(observations, actions, options);
}

void Policy::probabilities(std::span<const float> observations, std::span<float> chances, const ActOptions& options) {
  impl_->probabilities(observations, chances, options);
}

void Policy::probabilities(std::span<const std::uint8_t> observations, std::span<float> chances,
                           const ActOptions& options) {
  impl_->probabilities(observations, chances, options);
}

}  // namespace shoal
