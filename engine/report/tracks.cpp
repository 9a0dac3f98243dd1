#include "engine/report/tracks.h"

#include <algorithm>

namespace shoal::engine {

std::vector<Track> tracks_of(const Environment& env) {
  std::vector<Track> tracks;
  for (int index = 0; const StateSpec& state : env.spec.state)
    tracks.push_back({Track::kState, state.name, index++, state.is_integer, state.count, state.components});
  for (const Track::Kind kind : {Track::kObservations, Track::kActive, Track::kActions, Track::kRewards}) {
    for (int index = 0; const GroupSpec& group : env.spec.groups) {
      const bool is_integer = kind == Track::kActions ? !group.actions.is_continuous() : kind == Track::kActive;
      int columns = kind == Track::kObservations ? group.observation_size : 1;
      if (kind == Track::kActions) columns = group.actions.size;
      tracks.push_back({kind, group.name, index++, is_integer, static_cast<int>(group.agents.size()), columns});
    }
  }
  return tracks;
}

bool is_authors(const Track& track, const Environment& env) {
  const auto is_engines = [&](const Region& region) { return region.set_by_engine && region.spec.name == track.name; };
  return track.kind != Track::kState || (track.all_rows > 0 && std::ranges::none_of(env.regions, is_engines));
}

TrackReader::TrackReader(const Settings& settings, const Shard& shard)
    : shard_(shard), places_(settings.environment->spec.groups.size()), about_to_act_(settings.policies.size()) {
  for (std::size_t index = 0; index < settings.policies.size(); ++index) {
    const AgentSet& agents = settings.policies[index].agent_set;
    for (std::size_t place = 0; place < agents.groups.size(); ++place)
      places_[agents.groups[place]] = {index, agents.first_slots[place]};
  }
}

void TrackReader::advance() {
  state_.clear();
  acted_ = about_to_act_;
  for (std::size_t index = 0; index < acted_.size(); ++index)
    about_to_act_[index] = shard_.agent_sets()[index].acting().download(shard_.backend());
}

/// A back end leaves what it likes as the action of an agent that has left, or waits.
std::vector<int> TrackReader::actions_of(std::size_t agent_set) const {
  const AgentArrays& arrays = shard_.agent_sets()[agent_set];
  std::vector<int> actions = arrays.actions.download(shard_.backend());
  for (std::size_t word = 0; word < actions.size(); ++word) {
    if (acted_[agent_set][word / arrays.agent_set.actions.size] == 0) actions[word] = 0;
  }
  return actions;
}

std::vector<int> TrackReader::read(const Track& track) {
  const kernels::Backend backend = shard_.backend();
  if (track.kind == Track::kState) {
    if (state_.empty()) state_ = shard_.download_state();
    return shard_.read_state(state_, track.source);
  }
  const Place place = places_[track.source];
  const AgentArrays& arrays = shard_.agent_sets()[place.agent_set];
  const auto own_rows = [&](const auto& values) {
    const std::size_t size = std::size_t{1} * track.all_rows * track.all_columns;
    std::vector<int> words(size * shard_.envs().size());
    for (std::size_t env = 0; env * size < words.size(); ++env) {
      const auto first = values.begin() + (env * arrays.agent_set.agents + place.first_row) * track.all_columns;
      std::transform(first, first + size, &words[env * size], [](auto value) { return std::bit_cast<int>(+value); });
    }
    return words;
  };
  if (track.kind == Track::kObservations) return own_rows(arrays.download_observations(backend));
  if (track.kind == Track::kActive) return own_rows(arrays.active.download(backend));
  return track.kind == Track::kRewards ? own_rows(arrays.rewards.download(backend))
                                       : own_rows(actions_of(place.agent_set));
}

}  // namespace shoal::engine
