#include "engine/settings/league_settings.h"

#include <fmt/format.h>

#include "engine/base/run_files.h"
#include "kernels/sim/matches.h"

namespace shoal::engine {
namespace {

constexpr int kMaxOpponents = 256;  // of each kind

std::vector<std::filesystem::path> read_paths(Section& section) {
  const Key key = Key("opponents", "Runs, sweeps, weights files or checkpoints that stay in the pool.").taking("paths");
  const std::size_t count = section.texts(key, {}).size();
  std::vector<std::filesystem::path> paths;
  for (std::size_t index = 0; index < count; ++index) {
    const Value& given =
        section.find(key.name)->is_scalar() ? *section.find(key.name) : section.find(key.name)->items[index];
    section.require(given.text != "random", key.name,
                    "takes only saved weights; for random play, set a policy's mode to random");
    const std::filesystem::path path = std::filesystem::absolute(given.path()).lexically_normal();
    const auto runs = RunFiles::holds_results(path) ? decltype(paths)() : RunFiles::runs_of_sweep(path);
    if (runs.empty()) paths.push_back(path);
    paths.insert(paths.end(), runs.begin(), runs.end());
  }
  section.require(paths.size() <= kMaxOpponents, key.name, fmt::format("may list {} opponents", kMaxOpponents));
  const std::vector<std::string> resolved(paths.begin(), paths.end());
  section.record(key.name, to_value(resolved));
  return paths;
}

void expect_fit_learners(const Section& section, const char* key, const std::vector<PolicySettings>& policies) {
  for (const PolicySettings& policy : policies) {
    section.require(!policy.has_network_per_agent, key,
                    fmt::format("does not work with network_per_agent; turn that off in the policy {}", policy.name));
    section.require(
        !policy.learns() || (!policy.algorithm->learns_as_team && policy.architecture.joint_actions == 0), key,
        fmt::format("does not work with the policy {}, whose learner needs the samples of all its agents; choose ppo, "
                    "mappo, a2c or iql, or a learner without a central critic of actions",
                    policy.name));
  }
}

SavedOpponent load_opponent(const std::filesystem::path& path, const std::vector<PolicySettings>& policies,
                            const EnvSpec& env, bool all_can_oppose) {
  SavedOpponent opponent{path, {}};
  for (int index = 0; index < std::ssize(policies); ++index) {
    if (policies[index].learns() && !all_can_oppose) continue;
    const PolicySettings saved = saved_in(path, policies[index], policies, env);
    if (saved.has_network_per_agent) throw ConfigError("it has a network for each agent, which a league cannot play");
    opponent.weights[index] = saved.loaded.front();
  }
  return opponent;
}

std::string label_of(std::size_t opponent, int policy) { return fmt::format("{}.{}", opponent, policy); }

/// A resumed run gets its opponents' weights from the checkpoint, so it needs only the networks that it had.
SavedOpponent recall_opponent(std::size_t index, const std::map<std::string, Architecture>& recorded, int policies,
                              const std::filesystem::path& path, const std::function<SavedOpponent()>& load) {
  SavedOpponent recalled{path, {}, /*is_gone=*/true};
  for (int policy = 0; policy < policies; ++policy) {
    if (const auto found = recorded.find(label_of(index, policy)); found != recorded.end())
      recalled.weights[policy] = std::make_shared<PolicyWeights>(initial_weights(found->second, 0, 0));
  }
  if (recalled.weights.empty()) return load();
  std::error_code unreadable;
  if (!std::filesystem::exists(weights_file(path), unreadable)) return recalled;
  const SavedOpponent loaded = load();
  const auto network = [](const auto& entry) { return std::tie(entry.first, entry.second->architecture); };
  return std::ranges::equal(loaded.weights, recalled.weights, {}, network, network) ? loaded : recalled;
}

}  // namespace

std::vector<Side> sides_of(const std::vector<PolicySettings>& policies, const std::string& subject) {
  std::vector<Side> sides;
  const AgentSet& first = policies.front().agent_set;
  if (policies.size() > 1) {
    for (int index = 0; index < std::ssize(policies); ++index)
      sides.push_back({index, {0, policies[index].agent_set.agents}});
  } else if (first.groups.size() > 1) {
    for (std::size_t place = 0; place < first.groups.size(); ++place)
      sides.push_back(
          {0,
           {first.first_slots[place], place + 1 < first.groups.size() ? first.first_slots[place + 1] : first.agents}});
  } else if (first.agents <= kernels::kMaxSides) {
    for (int slot = 0; slot < first.agents; ++slot) sides.push_back({0, {slot, slot + 1}});
  }
  if (sides.size() > 1) return sides;
  throw ConfigError(fmt::format("{} needs a game of several groups, or of 2 to {} agents; this one has a group of {}",
                                subject, kernels::kMaxSides, first.agents));
}

std::map<std::string, Architecture> opponents_of(const LeagueSettings& league) {
  std::map<std::string, Architecture> networks;
  for (std::size_t index = 0; index < league.saved.size(); ++index) {
    for (const auto& [policy, weights] : league.saved[index].weights)
      networks[label_of(index, policy)] = weights->architecture;
  }
  return networks;
}

LeagueSettings read_league(Section& section, const PolicyContext& context,
                           const std::vector<PolicySettings>& policies) {
  LeagueSettings league;
  league.snapshots = section.integer(
      {"snapshots",
       "How many of the latest snapshots of the policies that learn are in the [pool](self-play.md#leagues)."},
      0, {0, kMaxOpponents});
  league.snapshot_every =
      section.integer({"snapshot_every", "The iterations between two snapshots."}, 10, {1, 1'000'000'000});
  const std::vector<std::filesystem::path> paths = read_paths(section);
  league.sampling = static_cast<LeagueSettings::Sampling>(section.choice(
      {"sampling", "How an episode draws its opponent.", Key::kNoted}, 0, {"uniform", "latest", "prioritized"}));
  league.self_play = section.real(
      {"self_play", "The share of episodes without an opponent, in which every side learns.", Key::kNoted}, 0, {0, 1});
  if (league.snapshots == 0 && paths.empty()) return league;

  const char* key = league.snapshots > 0 ? "snapshots" : "opponents";
  league.sides = sides_of(policies, section.remark(key, "makes a league, which"));
  const auto learning = std::ranges::count_if(league.sides, [&](Side side) { return policies[side.policy].learns(); });
  section.require(learning > 0, key, "needs a policy that learns");
  section.require(
      learning > 1 || league.snapshots == 0, key,
      "would meet no learner, since only one side learns; train both, or list saved runs in league.opponents");
  section.require(league.sampling != LeagueSettings::Sampling::kLatest || paths.empty(), "sampling",
                  "is latest, which would never draw league.opponents; choose uniform or prioritized");
  expect_fit_learners(section, key, policies);
  std::map<std::string, Architecture> recorded;
  for (std::size_t run = 0; run < context.resumed.size() && recorded.empty() && !paths.empty(); ++run)
    recorded = load_opponents(context.resumed[run]);
  for (const std::filesystem::path& path : paths) {
    try {
      league.saved.push_back(recall_opponent(league.saved.size(), recorded, static_cast<int>(policies.size()), path,
                                             [&] { return load_opponent(path, policies, context.env, learning > 1); }));
    } catch (const ConfigError& error) {
      section.refuse("opponents", fmt::format("cannot have {}: {}", path.string(), error.what()));
    }
  }
  return league;
}

}  // namespace shoal::engine
