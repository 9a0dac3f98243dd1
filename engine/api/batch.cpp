#include <fmt/format.h>
#include <shoal/batch.h>

#include <algorithm>
#include <cmath>

#include "engine/api/by_group.h"
#include "engine/base/wording.h"
#include "engine/cluster/job.h"
#include "engine/report/frame_renderer.h"
#include "engine/report/image.h"

namespace shoal {
namespace {

void expect_size(const std::string& what, std::size_t given, std::size_t needed) {
  if (given != needed) throw std::invalid_argument(fmt::format("{} takes {} values, not {}", what, needed, given));
}

void expect_finite(const std::string& what, std::span<const float> values) {
  const auto bad = std::find_if(values.begin(), values.end(), [](float value) { return !std::isfinite(value); });
  if (bad == values.end()) return;
  throw std::invalid_argument(fmt::format("{} must be finite, but value {} is {}", what, bad - values.begin(), *bad));
}

engine::Settings settings_for(const Config& config, const BatchOptions& options) {
  engine::Settings settings = engine::read_settings(config);
  settings.machine.cuda.stream = options.stream;
  return settings;
}

template <class T>
void expect_choices(const ActionSpace& space, std::span<const T> actions) {
  for (std::size_t first = 0; first < actions.size(); first += space.size) {
    for (std::size_t head = 0; head < space.choices.size(); ++head) {
      const double choice = actions[first + head];
      if (choice >= 0 && choice < space.choices[head] && choice == static_cast<int>(choice)) continue;
      throw std::invalid_argument(fmt::format("action value {} is {}, but its choices run from 0 to {}", first + head,
                                              actions[first + head], space.choices[head] - 1));
    }
  }
}

}  // namespace

struct Batch::Impl {
  Impl(engine::Settings settings, BatchOptions options)
      : job(settings, {engine::Job::Scope::kOneShard}),
        shard(backend, settings.environment, engine::agent_set_per_group(settings.environment->spec),
              {.envs = {0, engine::plan_by_group(job, settings)},
               .seed = settings.seed,
               .auto_reset = options.auto_reset}),
        reset_mask(backend, settings.num_envs) {}

  const EnvSpec& spec() const { return shard.environment().spec; }

  const engine::AgentArrays& arrays(int group) const {
    if (group >= 0 && group < std::ssize(spec().groups)) return shard.agent_sets()[group];
    throw std::invalid_argument(
        fmt::format("{} has groups 0 to {}, not {}", spec().name, spec().groups.size() - 1, group));
  }

  const engine::AgentArrays& arrays(int group, bool continuous) const {
    if (arrays(group).agent_set.actions.is_continuous() == continuous) return arrays(group);
    throw std::invalid_argument(fmt::format("the actions of the group {} are {}", spec().groups[group].name,
                                            continuous ? "discrete: use int" : "continuous: use float"));
  }

  int state_index(const std::string& name, bool as_integer) const {
    const int index = shard.environment().state_index(name);
    if (spec().state[index].is_integer == as_integer) return index;
    throw std::invalid_argument(fmt::format("the state {} holds {}", name, as_integer ? "float" : "int"));
  }

  template <class T>
  int state_index(const std::string& name, std::size_t values) const {
    const int index = state_index(name, std::is_same_v<T, int>);
    const StateSpec& state = spec().state[index];
    expect_size("the state " + name, values, reset_mask.size() * state.count * state.components);
    return index;
  }

  template <class T>
  void set_state(const std::string& name, std::span<const T> values) {
    const int index = state_index<T>(name, values.size());
    std::vector<int> words(values.size());
    std::ranges::transform(values, words.begin(), detail::bit_cast<int, T>);
    shard.write_state(index, words);
    shard.observe();
  }

  engine::Job job;
  kernels::Backend backend = job.first_backend();
  engine::Shard shard;
  kernels::Buffer<std::uint8_t> reset_mask;  // [env]
  std::uint32_t draws = 0;
  engine::Box asked_view, drawn_view;  // of `render`
};

Batch::Batch(const Config& config, BatchOptions options)
    : impl_(std::make_shared<Impl>(settings_for(config, options), options)) {}

const EnvSpec& Batch::spec() const { return impl_->spec(); }
int Batch::size() const { return impl_->shard.envs().size(); }
int Batch::device() const { return impl_->backend.queue.ordinal(); }
void* Batch::stream() const { return impl_->backend.queue.stream(); }

void Batch::reset() { impl_->shard.reset(); }

void Batch::reset(std::span<const std::uint8_t> mask) {
  expect_size("the reset mask", mask.size(), size());
  impl_->reset_mask.upload(impl_->backend, mask);
  impl_->shard.reset(impl_->reset_mask.data());
}

void Batch::reset(const Array<std::uint8_t>& mask) {
  mask.data() == impl_->reset_mask.data() ? impl_->shard.reset(mask.data()) : reset(mask.to_host());
}

void Batch::reseed(std::uint64_t seed) {
  impl_->draws = 0;
  impl_->shard.restart(seed, 0);
}

void Batch::set_actions(int group, std::span<const int> choices) {
  const engine::AgentArrays& arrays = impl_->arrays(group, false);
  expect_size("set_actions", choices.size(), arrays.actions.size());
  expect_choices(arrays.agent_set.actions, choices);
  arrays.actions.upload(impl_->backend, choices);
}

void Batch::set_actions(int group, std::span<const float> values) {
  const engine::AgentArrays& arrays = impl_->arrays(group, true);
  expect_size("set_actions", values.size(), arrays.actions.size());
  expect_finite("actions", values);
  expect_choices(arrays.agent_set.actions, values);
  impl_->backend.queue.upload(arrays.actions.data(), values.data(), values.size_bytes());
}

void Batch::sample_actions() {
  for (int group = 0; group < std::ssize(spec().groups); ++group) impl_->shard.act_uniformly(group, impl_->draws);
  ++impl_->draws;
}

void Batch::step() { impl_->shard.step(); }
void Batch::wait() const { impl_->backend.queue.wait(); }
void Batch::hand_over(void* stream) const { impl_->backend.queue.hand_over(stream); }

template <class T>
Array<T> Batch::view(T* data, std::vector<std::int64_t> shape, const std::shared_ptr<void>& owner) const {
  shape.insert(shape.begin(), size());
  return {data, std::move(shape), device(), impl_.get(),
          [impl = impl_, owner](void* to, const void* from, std::size_t bytes) {
            impl->backend.queue.download(to, from, bytes);
          }};
}

Array<std::uint8_t> Batch::reset_mask() const { return view(impl_->reset_mask.data(), {}); }

Array<int> Batch::discrete_actions(int group) const {
  const engine::AgentArrays& arrays = impl_->arrays(group, false);
  return view(arrays.actions.data(), {arrays.agent_set.agents, arrays.agent_set.actions.size});
}

Array<float> Batch::continuous_actions(int group) const {
  const engine::AgentArrays& arrays = impl_->arrays(group, true);
  return view(reinterpret_cast<float*>(arrays.actions.data()),
              {arrays.agent_set.agents, arrays.agent_set.actions.size});
}

template <class T>
Array<const T> Batch::observations(int group) const {
  const engine::AgentArrays& arrays = impl_->arrays(group);
  if (const bool are_floats = arrays.type == ObservationType::kFloat; are_floats != std::is_same_v<T, float>) {
    throw std::invalid_argument(
        fmt::format("the group {} observes {}", spec().groups[group].name,
                    are_floats ? "floats: use observations<float>" : "bytes or bits: use observations<std::uint8_t>"));
  }
  std::vector<std::int64_t> shape{arrays.agent_set.agents};
  std::ranges::copy(arrays.agent_set.observation_shape, std::back_inserter(shape));
  return view(static_cast<const T*>(arrays.observations_from(0).data), shape);
}
template Array<const float> Batch::observations(int) const;
template Array<const std::uint8_t> Batch::observations(int) const;

template <class T>
Array<const T> Batch::final_observations(int group) const {
  const Array<const T> current = observations<T>(group);
  return view(current.data() + current.size(), {current.shape().begin() + 1, current.shape().end()});
}
template Array<const float> Batch::final_observations(int) const;
template Array<const std::uint8_t> Batch::final_observations(int) const;

Array<const float> Batch::rewards(int group) const {
  const engine::AgentArrays& arrays = impl_->arrays(group);
  return view<const float>(arrays.rewards.data(), {arrays.agent_set.agents});
}

Array<const float> Batch::shaped_rewards(int group) const {
  if (!spec().has_shaped_rewards) throw std::invalid_argument(spec().name + " has no shaped rewards");
  const engine::AgentArrays& arrays = impl_->arrays(group);
  return view<const float>(arrays.shaped_rewards.data(), {arrays.agent_set.agents});
}

Array<const Ending> Batch::endings(int group) const {
  static_assert(static_cast<int>(Ending::kTerminated) == detail::kTerminated &&
                static_cast<int>(Ending::kTruncated) == detail::kTruncated);
  const engine::AgentArrays& arrays = impl_->arrays(group);
  return view(reinterpret_cast<const Ending*>(arrays.outcomes.data()), {arrays.agent_set.agents});
}

Array<const std::uint8_t> Batch::active(int group) const {
  const engine::AgentArrays& arrays = impl_->arrays(group);
  return view<const std::uint8_t>(arrays.active.data(), {arrays.agent_set.agents});
}

Array<const std::uint8_t> Batch::deciding(int group) const {
  const engine::AgentArrays& arrays = impl_->arrays(group);
  return view<const std::uint8_t>(arrays.acting().data(), {arrays.agent_set.agents});
}

Array<const std::uint8_t> Batch::action_masks(int group) const {
  const engine::AgentArrays& arrays = impl_->arrays(group);
  return view<const std::uint8_t>(arrays.masks.data(), {arrays.agent_set.agents, arrays.agent_set.mask_size()});
}

Array<const std::uint8_t> Batch::terminated() const {
  return view<const std::uint8_t>(impl_->shard.terminated().data(), {});
}

Array<const std::uint8_t> Batch::truncated() const {
  return view<const std::uint8_t>(impl_->shard.truncated().data(), {});
}

Array<const float> Batch::metric(const std::string& name) const {
  const EnvSpec& env = spec();
  const float* totals = impl_->shard.metrics().data();
  const std::vector<std::string>& names = impl_->shard.environment().metric_names;
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    throw std::invalid_argument(
        fmt::format("{} has no metric named {}; {}", env.name, name, engine::suggest(name, names)));
  return view(totals + (found - names.begin()) * size(), {});
}

Array<const float> Batch::global_state() const {
  return view<const float>(impl_->shard.global_state().data(), {spec().global_state_size});
}

Array<const float> Batch::final_global_state() const {
  const Array<const float> current = global_state();
  return view(current.data() + current.size(), {spec().global_state_size});
}

template <class T>
Array<T> Batch::state(const std::string& name) const {
  const int index = impl_->state_index(name, std::is_same_v<T, int>);
  const StateSpec& state = spec().state[index];
  const auto copy = std::make_shared<kernels::Buffer<int>>(impl_->shard.copy_state(index));
  return view(reinterpret_cast<T*>(copy->data()), {state.count, state.components}, copy);
}
template Array<float> Batch::state(const std::string&) const;
template Array<int> Batch::state(const std::string&) const;

template <class T>
void Batch::set_state(const std::string& name, const Array<T>& values) {
  if (values.batch_ != impl_.get() || device() < 0) return set_state(name, values.to_host());
  impl_->shard.set_state(impl_->state_index<T>(name, values.size()), reinterpret_cast<const int*>(values.data()));
  impl_->shard.observe();
}
template void Batch::set_state(const std::string&, const Array<float>&);
template void Batch::set_state(const std::string&, const Array<int>&);

void Batch::set_state(const std::string& name, std::span<const float> values) {
  expect_finite("the state " + name, values);
  impl_->set_state(name, values);
}

void Batch::set_state(const std::string& name, std::span<const int> values) { impl_->set_state(name, values); }

std::vector<std::uint8_t> Batch::render(int env, int size) {
  const engine::Environment& environment = impl_->shard.environment();
  if (environment.hooks.draw == nullptr) throw std::invalid_argument(spec().name + " has no `draw` function");
  if (env < 0 || env >= this->size())
    throw std::invalid_argument(fmt::format("the batch has environments 0 to {}, not {}", this->size() - 1, env));
  if (size < 64 || size > 4096) throw std::invalid_argument(fmt::format("size must be from 64 to 4096, not {}", size));

  engine::Drawing shapes = engine::FrameRenderer(environment).draw(state_of(impl_->shard, env), impl_->asked_view);
  for (const engine::Shape& shape : shapes) impl_->drawn_view.take_in(shape);
  const engine::Box view = impl_->asked_view.is_empty() ? impl_->drawn_view.widened(0.04f) : impl_->asked_view;
  const engine::Lens lens(view.presentable(), {to_float(size), to_float(size)});
  for (engine::Shape& shape : shapes) shape = lens.project(shape);
  std::vector<std::uint8_t> channels;
  for (const std::uint32_t pixel : paint_image(size, size, engine::kBackground, shapes)) {
    for (const int shift : {16, 8, 0}) channels.push_back(pixel >> shift & 255);
  }
  return channels;
}

}  // namespace shoal
