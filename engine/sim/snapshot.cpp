#include "engine/sim/snapshot.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "engine/base/hash.h"

namespace shoal::engine {
namespace {

std::string show(int word, bool is_real) {
  return is_real ? fmt::format("{}", detail::bit_cast<float>(word)) : std::to_string(word);
}

}  // namespace

template <class T>
void Snapshot::add(const std::string& name, std::span<const T> values, const std::vector<int>& agents) {
  std::vector<int> words(values.size());
  if constexpr (std::is_same_v<T, float>) {
    std::ranges::transform(values, words.begin(), detail::bit_cast<int, float>);
  } else {
    std::ranges::copy(values, words.begin());
  }
  columns_.push_back({name, std::is_same_v<T, float>, std::move(words), agents});
}

template <class T>
void Snapshot::add_moments(const std::string& name, const std::vector<T>& values, const std::vector<int>& agents) {
  add<T>("the " + name, std::span(values).first(values.size() / 2), agents);
  add<T>("the final " + name, std::span(values).last(values.size() / 2), agents);
}

Snapshot::Snapshot(const Shard& shard) : envs_(shard.envs()) {
  kernels::Backend backend = shard.backend();
  const EnvSpec& spec = shard.environment().spec;
  std::vector<int> everyone(spec.agents);
  std::iota(everyone.begin(), everyone.end(), 0);
  // The state comes first, since a difference elsewhere mostly follows from one there.
  const std::vector<int> state = shard.download_state();
  for (int index = 0; index < std::ssize(spec.state); ++index) {
    const StateSpec& part = spec.state[index];
    columns_.push_back({"the state " + part.name, !part.is_integer, shard.read_state(state, index),
                        part.count == spec.agents ? everyone : std::vector<int>{}});
  }
  for (const AgentArrays& arrays : shard.agent_sets()) {
    const std::vector<int>& agents = spec.groups[arrays.agent_set.groups.front()].agents;
    add<int>("the action", arrays.actions.download(backend), agents);
    add<float>("the reward", arrays.rewards.download(backend), agents);
    add<std::uint8_t>("the ending", arrays.outcomes.download(backend), agents);
    add_moments("observation", arrays.download_observations(backend), agents);
    add_moments("presence", arrays.active.download(backend), agents);
    add_moments("turn", arrays.deciding.download(backend), agents);
    add_moments("mask", arrays.masks.download(backend), agents);
  }
  add<std::uint8_t>("the termination", shard.terminated().download(backend));
  add<std::uint8_t>("the truncation", shard.truncated().download(backend));
  add_moments("global state", shard.global_state().download(backend));
}

void Snapshot::add_to(std::span<std::uint64_t> hashes) const {
  for (const Column& column : columns_) {
    const std::size_t size = column.words.size() / envs_.size();
    for (std::size_t i = 0; i < column.words.size(); ++i) {
      std::uint64_t& hash = hashes[envs_.begin + i / size];
      hash = mix(hash, static_cast<std::uint32_t>(column.words[i]));
    }
  }
}

std::string Snapshot::describe(const Column& column, std::size_t position) const {
  const std::size_t size = column.words.size() / envs_.size();
  const std::size_t width = size / std::max<std::size_t>(column.agents.size(), 1);
  return fmt::format("environment {}: {}{}{} is {}", envs_.begin + position / size,
                     width > 1 ? fmt::format("value {} of ", position % width) : "", column.name,
                     column.agents.empty() ? "" : fmt::format(" of agent {}", column.agents[position % size / width]),
                     show(column.words[position], column.is_real));
}

std::string Snapshot::find_not_finite() const {
  for (const Column& column : columns_) {
    if (!column.is_real) continue;
    const auto found =
        std::ranges::find_if(column.words, [](int word) { return !std::isfinite(detail::bit_cast<float>(word)); });
    if (found != column.words.end()) return describe(column, found - column.words.begin());
  }
  return "";
}

std::string Snapshot::find_difference(const Snapshot& other) const {
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    const Column& column = columns_[index];
    const std::vector<int>& others = other.columns_[index].words;
    const auto [ours, theirs] = std::ranges::mismatch(column.words, others);
    if (ours == column.words.end() || theirs == others.end()) continue;
    return fmt::format("{} here, but {}", describe(column, ours - column.words.begin()), show(*theirs, column.is_real));
  }
  return "";
}

}  // namespace shoal::engine
