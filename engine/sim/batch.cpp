#include <fmt/format.h>
#include <shoal/batch.h>

#include <algorithm>
#include <cmath>

#include "distributed/job.h"
#include "sim/by_group.h"

namespace shoal {
namespace {

template <class To, class From>
std::vector<To> same_bits(std::span<const From> values) {
  std::vector<To> converted(values.size());
  std::transform(values.begin(), values.end(), converted.begin(), detail::bit_cast<To, From>);
  return converted;
}

void expect_size(const std::string& what, std::size_t given, std::size_t needed) {
  if (given != needed) throw std::invalid_argument(fmt::format("{} takes {} values, not {}", what, needed, given));
}

void expect_finite(const std::string& what, std::span<const float> values) {
  const auto bad = std::find_if(values.begin(), values.end(), [](float value) { return !std::isfinite(value); });
  if (bad == values.end()) return;
  throw std::invalid_argument(fmt::format("{} must be finite, but value {} is {}", what, bad - values.begin(), *bad));
}

}  // namespace

struct Batch::Impl {
  Impl(config::Settings settings, BatchOptions options)
      : job(settings, {distributed::Job::Scope::kOneShard, sim::footprint_by_group(settings)}),
        shard(*backend, settings.environment, sim::team_per_group(settings.environment->spec),
              {.envs = {0, settings.num_envs}, .seed = settings.seed, .auto_reset = options.auto_reset}),
        reset_mask(*backend, settings.num_envs) {}

  const EnvSpec& spec() const { return shard.environment().spec; }

  const sim::TeamArrays& arrays(int group) const {
    if (group >= 0 && group < std::ssize(spec().groups)) return shard.teams()[group];
    throw std::invalid_argument(
        fmt::format("{} has groups 0 to {}, not {}", spec().name, spec().groups.size() - 1, group));
  }

  const sim::TeamArrays& arrays(int group, bool continuous) const {
    if (arrays(group).team.actions.is_continuous() == continuous) return arrays(group);
    throw std::invalid_argument(fmt::format("the actions of the group {} are {}", spec().groups[group].name,
                                            continuous ? "discrete: use int" : "continuous: use float"));
  }

  int state_index(const std::string& name, bool as_integer) const {
    const int index = shard.environment().state_index(name);
    if (spec().state[index].is_integer == as_integer) return index;
    throw std::invalid_argument(fmt::format("the state {} holds {}", name, as_integer ? "float" : "int"));
  }

  void set_state(const std::string& name, bool as_integer, std::span<const int> words) {
    const int index = state_index(name, as_integer);
    const StateSpec& state = spec().state[index];
    expect_size("the state " + name, words.size(), reset_mask.size() * state.count * state.components);
    shard.write_state(index, words);
    shard.observe();
  }

  distributed::Job job;
  kernels::Backend* backend = &job.first_backend();
  sim::Shard shard;
  kernels::Buffer<std::uint8_t> reset_mask;  // [env]
  std::uint32_t draws = 0;
};

Batch::Batch(const Config& config, BatchOptions options)
    : impl_(std::make_shared<Impl>(config::read_settings(config), options)) {}

const EnvSpec& Batch::spec() const { return impl_->spec(); }
int Batch::size() const { return impl_->shard.envs().size(); }
int Batch::device() const { return impl_->backend->ordinal(); }

void Batch::reset() { impl_->shard.reset(); }

void Batch::reset(std::span<const std::uint8_t> mask) {
  expect_size("the reset mask", mask.size(), size());
  impl_->reset_mask.upload(*impl_->backend, mask);
  impl_->shard.reset(impl_->reset_mask.data());
}

void Batch::reseed(std::uint64_t seed) {
  impl_->draws = 0;
  impl_->shard.restart(seed, 0);
}

void Batch::set_actions(int group, std::span<const int> choices) {
  const sim::TeamArrays& arrays = impl_->arrays(group, false);
  expect_size("set_actions", choices.size(), arrays.actions.size());
  const std::vector<int>& sizes = arrays.team.actions.choices;
  for (std::size_t first = 0; first < choices.size(); first += sizes.size()) {
    for (std::size_t head = 0; head < sizes.size(); ++head) {
      if (choices[first + head] >= 0 && choices[first + head] < sizes[head]) continue;
      throw std::invalid_argument(fmt::format("action value {} is {}, but its choices run from 0 to {}", first + head,
                                              choices[first + head], sizes[head] - 1));
    }
  }
  arrays.actions.upload(*impl_->backend, choices);
}

void Batch::set_actions(int group, std::span<const float> values) {
  const sim::TeamArrays& arrays = impl_->arrays(group, true);
  expect_size("set_actions", values.size(), arrays.actions.size());
  expect_finite("actions", values);
  impl_->backend->upload(arrays.actions.data(), values.data(), values.size_bytes());
}

void Batch::sample_actions() {
  for (int group = 0; group < std::ssize(spec().groups); ++group) impl_->shard.act_uniformly(group, impl_->draws);
  ++impl_->draws;
}

void Batch::step() { impl_->shard.step(); }
void Batch::wait() const { impl_->backend->wait(); }

template <class T>
Array<T> Batch::view(T* data, std::vector<std::int64_t> shape) const {
  shape.insert(shape.begin(), size());
  return {data, std::move(shape), device(),
          [impl = impl_](void* to, const void* from, std::size_t bytes) { impl->backend->download(to, from, bytes); }};
}

Array<int> Batch::discrete_actions(int group) const {
  const sim::TeamArrays& arrays = impl_->arrays(group, false);
  return view(arrays.actions.data(), {arrays.team.agents, arrays.team.actions.size});
}

Array<float> Batch::continuous_actions(int group) const {
  const sim::TeamArrays& arrays = impl_->arrays(group, true);
  return view(reinterpret_cast<float*>(arrays.actions.data()), {arrays.team.agents, arrays.team.actions.size});
}

Array<const float> Batch::observations(int group) const {
  const sim::TeamArrays& arrays = impl_->arrays(group);
  return view<const float>(arrays.observations.data(), {arrays.team.agents, arrays.team.observation_size});
}

Array<const float> Batch::final_observations(int group) const {
  const Array<const float> current = observations(group);
  return view(current.data() + current.size(), {current.shape()[1], current.shape()[2]});
}

Array<const float> Batch::rewards(int group) const {
  const sim::TeamArrays& arrays = impl_->arrays(group);
  return view<const float>(arrays.rewards.data(), {arrays.team.agents});
}

Array<const Ending> Batch::endings(int group) const {
  static_assert(static_cast<int>(Ending::kTerminated) == detail::kTerminated &&
                static_cast<int>(Ending::kTruncated) == detail::kTruncated);
  const sim::TeamArrays& arrays = impl_->arrays(group);
  return view(reinterpret_cast<const Ending*>(arrays.outcomes.data()), {arrays.team.agents});
}

Array<const std::uint8_t> Batch::active(int group) const {
  const sim::TeamArrays& arrays = impl_->arrays(group);
  return view<const std::uint8_t>(arrays.active.data(), {arrays.team.agents});
}

Array<const std::uint8_t> Batch::action_masks(int group) const {
  const sim::TeamArrays& arrays = impl_->arrays(group);
  return view<const std::uint8_t>(arrays.masks.data(), {arrays.team.agents, arrays.team.mask_size()});
}

Array<const std::uint8_t> Batch::terminated() const {
  return view<const std::uint8_t>(impl_->shard.terminated().data(), {});
}

Array<const std::uint8_t> Batch::truncated() const {
  return view<const std::uint8_t>(impl_->shard.truncated().data(), {});
}

Array<const float> Batch::metric(const std::string& name) const {
  const auto found = std::ranges::find(spec().metrics, name, &MetricSpec::name);
  if (found == spec().metrics.end())
    throw std::invalid_argument(fmt::format("{} has no metric named {}", spec().name, name));
  return view<const float>(impl_->shard.metrics().data() + (found - spec().metrics.begin()) * size(), {});
}

Array<const float> Batch::global_state() const {
  return view<const float>(impl_->shard.global_state().data(), {spec().global_state_size});
}

Array<const float> Batch::final_global_state() const {
  const Array<const float> current = global_state();
  return view(current.data() + current.size(), {spec().global_state_size});
}

template <class T>
std::vector<T> Batch::state(const std::string& name) const {
  const int index = impl_->state_index(name, std::is_same_v<T, int>);
  return same_bits<T, int>(impl_->shard.read_state(impl_->shard.download_state(), index));
}
template std::vector<float> Batch::state(const std::string&) const;
template std::vector<int> Batch::state(const std::string&) const;

void Batch::set_state(const std::string& name, std::span<const float> values) {
  expect_finite("the state " + name, values);
  impl_->set_state(name, false, same_bits<int>(values));
}

void Batch::set_state(const std::string& name, std::span<const int> values) { impl_->set_state(name, true, values); }

}  // namespace shoal
