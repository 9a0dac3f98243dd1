
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "engine/report/formats.h"

namespace shoal::engine {
namespace {

constexpr int kFormatVersion = 1;

/// Writes straight to text, since a tree of tens of millions of values would take several times the memory.
class DataWriter {
 public:
  explicit DataWriter(const Recording& recording) : recording_(recording) {}

  std::string write() && {
    const EnvSpec& env = recording_.env;
    print(R"({{"format":"shoal-replay","version":{},"environment":{},"greedy":{},"groups":)", kFormatVersion,
          dump_json(env.name), recording_.options.greedy);
    join("{}", env.groups.size(), [&](std::size_t group) {
      print("{}:[{}]", dump_json(env.groups[group].name), fmt::join(env.groups[group].agents, ","));
    });
    print(R"(,"episodes":)");
    join("[]", recording_.episodes.size(), [&](std::size_t index) { write_episode(recording_.episodes[index]); });
    print("}}\n");
    return std::move(text_);
  }

 private:
  template <class... Values>
  void print(fmt::format_string<Values...> format, Values&&... values) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Values>(values)...);
  }

  void join(std::string_view brackets, std::size_t count, const auto& write_item) {
    text_ += brackets.front();
    for (std::size_t index = 0; index < count; ++index) {
      if (index > 0) text_ += ',';
      write_item(index);
    }
    text_ += brackets.back();
  }

  void write_real(auto value) { std::isfinite(value) ? print("{}", value) : print("null"); }

  void write_episode(const Episode& episode) {
    print("\n{{\"steps\":{},\"ending\":\"{}\",\"returns\":", episode.steps, episode.ending_name());
    join("{}", recording_.policies.size(), [&](std::size_t policy) {
      print("{}:", dump_json(recording_.policies[policy].name));
      write_real(episode.returns[policy].back());
    });
    const std::vector<Track>& tracks = recording_.tracks;  // those of a kind lie together
    for (std::size_t first = 0, count = 0; first < tracks.size(); first += count) {
      count = std::ranges::count(tracks, tracks[first].kind, &Track::kind);
      print(",\"{}\":", tracks[first].kind_name());
      join("{}", count, [&](std::size_t index) { write_track(episode, first + index); });
    }
    print("}}");
  }

  void write_track(const Episode& episode, std::size_t index) {
    const Track& track = recording_.tracks[index];
    const bool has_columns = track.columns > 1 || track.kind == Track::kObservations || track.kind == Track::kActions;
    const int* word = episode.words[index].data();
    const auto write_value = [&](std::size_t) {
      track.is_integer ? print("{}", *word) : write_real(std::bit_cast<float>(*word));
      ++word;
    };
    print("{}:", dump_json(track.name));
    join("[]", episode.steps + 1 - track.first_time(), [&](std::size_t) {
      join("[]", track.rows,
           [&](std::size_t) { has_columns ? join("[]", track.columns, write_value) : write_value(0); });
    });
  }

  const Recording& recording_;
  std::string text_;
};

}  // namespace

std::string episode_data_of(const Recording& recording) { return DataWriter(recording).write(); }

}  // namespace shoal::engine
