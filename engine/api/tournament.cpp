#include <fmt/format.h>
#include <shoal/run.h>
#include <shoal/tournament.h>

#include "engine/api/matches.h"
#include "engine/base/folder.h"
#include "engine/base/run_files.h"
#include "engine/base/wording.h"
#include "engine/report/formats.h"
#include "engine/train/ownership.h"
#include "engine/train/ratings.h"
#include "engine/train/screening.h"
#include "kernels/device/device.h"

namespace shoal {
namespace engine {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxPlayers = 128;
constexpr const char* kRandom = "random";
constexpr std::string_view kScript = "script:";

bool is_saved(const std::string& player) { return player != kRandom && !player.starts_with(kScript); }

/// The script with which a player takes a policy's side, or empty.
std::string script_of(const std::string& player, const std::string& policy) {
  if (player.starts_with(kScript)) return player.substr(kScript.size());
  if (!is_saved(player) || !RunFiles::holds_run(player)) return "";
  const Config config = Config::from_run(player);
  const Value* script = tree_of(config).find_at("policies." + policy + ".script");
  return script != nullptr && script->is_scalar() ? script->text : "";
}

std::vector<std::string> with_runs_of_sweeps(const std::vector<std::string>& given) {
  std::vector<std::string> players;
  for (const std::string& player : given) {
    const std::vector<fs::path> runs = is_saved(player) ? runs_of_sweep(player) : std::vector<fs::path>();
    std::error_code unreadable;
    if (is_saved(player) && !fs::exists(player, unreadable))
      throw ConfigError(fmt::format(
          "{} does not exist; a player is a run, a file of weights, `script:NAME` or `random`", quote(player)));
    if (runs.empty()) players.push_back(player);
    players.insert(players.end(), runs.begin(), runs.end());
  }
  if (players.size() < 2 || players.size() > kMaxPlayers)
    throw ConfigError(fmt::format("a tournament takes 2 to {} players, not {}", kMaxPlayers, players.size()));
  return players;
}

/// The environment and its sides, from the players' runs. They are taken by their paths, so their order plays no part.
Settings read_game(const std::vector<std::string>& players, const TournamentOptions& options) {
  std::map<fs::path, fs::path> runs;  // a player of each run's folder
  for (const std::string& player : players) {
    const fs::path folder = fs::is_directory(player) ? fs::path(player) : RunFiles::folder_around(player);
    if (is_saved(player) && RunFiles::holds_run(folder)) runs.try_emplace(fs::canonical(fs::absolute(folder)), player);
  }
  const auto read = [&](Config config) {
    config.set("seed", 0);
    return read_settings(options.configure ? options.configure(config) : config);
  };
  if (runs.empty()) return read(Config());
  const Settings game = read(Config::from_run(runs.begin()->second));
  const auto env_keys = [](const Settings& settings) { return portable_keys(*settings.resolved.find("env")); };
  const std::map<std::string, std::string> keys = env_keys(game);
  for (const auto& [folder, player] : runs) {
    const std::map<std::string, std::string> own = env_keys(read(Config::from_run(player)));
    for (const auto& [key, value] : own) {
      if (keys.contains(key) && keys.at(key) == value) continue;
      const std::string& differing = own.at("name") != keys.at("name") ? "name" : key;
      throw ConfigError(
          fmt::format("{} and {} were trained with different values of env.{}; choose one with env.{}=VALUE",
                      runs.begin()->second.string(), player.string(), differing, differing));
    }
  }
  return game;
}

class RoundRobin {
 public:
  RoundRobin(const std::vector<std::string>& players, const TournamentOptions& options)
      : options_(options.eval),
        game_(read_game(players, options)),
        sides_(sides_of(game_.policies, "a tournament")),
        job_(game_, {Job::Scope::kOneShard}),
        games_(players.size(), std::vector<Tally>(players.size())) {
    screen(game_);
    for (const std::string& player : players) load(player);
    result_.players = players;
    result_.returns = result_.errors = std::vector(players.size(), std::vector<double>(players.size()));
    result_.device = job_.describe(1);
  }

  Tournament play() && {
    for (std::size_t row = 0; row < players_.size(); ++row) {
      for (std::size_t column = 0; column <= row; ++column) {
        if (!play_pair(row, column)) return {};
      }
    }
    result_.ratings = bradley_terry(games_);
    return std::move(result_);
  }

  const EnvSpec& environment() const { return game_.environment->spec; }

 private:
  /// One player's games against another. Episode i starts alike on every side, so its mean over them is one sample.
  struct Record {
    std::vector<double> returns;  // by episode
    Tally tally = {};
  };

  void load(const std::string& player) {
    std::vector<PolicySettings>& policies = players_.emplace_back();
    try {
      for (const PolicySettings& policy : game_.policies) {
        if (const std::string script = script_of(player, policy.name); !script.empty()) {
          policies.push_back(scripted_as(script, policy, environment()));
        } else if (player != kRandom) {
          policies.push_back(saved_in(player, policy, game_.policies, environment()));
        }
      }
    } catch (const ConfigError& error) {
      throw ConfigError(fmt::format("{} cannot play: {}", player, error.what()));
    }
  }

  /// `own` takes one side, and `other` the rest.
  std::unique_ptr<Evaluator> play_match(std::size_t own, std::size_t side, std::size_t other) {
    std::vector<Seat> seats;
    for (std::size_t index = 0; index < sides_.size(); ++index) {
      const std::vector<PolicySettings>& player = players_[index == side ? own : other];
      std::ranges::copy(seats_of(sides_[index], player.empty() ? nullptr : &player[sides_[index].policy]),
                        std::back_inserter(seats));
    }
    return play_episodes(game_, job_, options_, seats);
  }

  void add_side(const Evaluator& match, std::size_t side, Record& record) const {
    const auto count = static_cast<double>(sides_.size());
    record.returns.resize(options_.episodes);
    for (int episode = 0; episode < options_.episodes; ++episode) {
      const double own = match.return_so_far(sides_[side], episode);
      double margin = 0;
      for (const Side& other : sides_) margin += (own - match.return_so_far(other, episode)) / (count - 1);
      record.returns[episode] += own / count;
      record.tally.add(own, margin);
    }
  }

  bool play_pair(std::size_t first, std::size_t second) {
    std::array<Record, 2> records;
    const std::array pair{first, second};
    const bool is_duel = sides_.size() == 2;  // so that a match gives the results of both players
    for (std::size_t own = 0; own < 2; ++own) {
      for (std::size_t side = 0; side < (is_duel ? 1 : sides_.size()); ++side) {
        const std::unique_ptr<Evaluator> match = play_match(pair[own], side, pair[1 - own]);
        if (!match) return false;
        add_side(*match, side, records[own]);
        if (is_duel) add_side(*match, 1, records[1 - own]);
      }
    }
    for (std::size_t own = 0; own < 2; ++own) {
      const Estimate estimate = estimate_of(records[own].returns);
      result_.returns[pair[own]][pair[1 - own]] = estimate.mean;
      result_.errors[pair[own]][pair[1 - own]] = estimate.error;
      Tally lost = records[1 - own].tally;
      lost.margin = -lost.margin;
      games_[pair[own]][pair[1 - own]] = is_duel ? records[own].tally : kernels::add_sums(records[own].tally, lost);
    }
    return true;
  }

  EvalOptions options_;
  Settings game_;
  std::vector<Side> sides_;
  Job job_;
  std::vector<std::vector<PolicySettings>> players_;  // [player][policy]; none for the random one
  std::vector<std::vector<Tally>> games_;
  Tournament result_;
};

}  // namespace
}  // namespace engine

Tournament tournament(const std::vector<std::string>& players, const TournamentOptions& options) {
  if (!options.page.empty()) engine::checked_extension(options.page, {".html"});
  engine::RoundRobin round_robin(engine::with_runs_of_sweeps(players), options);
  const std::string environment = round_robin.environment().name;
  Tournament result = std::move(round_robin).play();
  if (options.page.empty() || result.players.empty()) return result;
  engine::replace_file(options.page, engine::tournament_page({{"environment", environment},
                                                              {"episodes", options.eval.episodes},
                                                              {"players", result.players},
                                                              {"returns", result.returns},
                                                              {"errors", result.errors},
                                                              {"ratings", result.ratings}}));
  return result;
}

}  // namespace shoal
