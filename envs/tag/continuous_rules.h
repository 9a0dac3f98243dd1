// Continuous Tag's parameters, and the roles and first layout that follow from them.
#pragma once

#include <algorithm>

#include "starts.h"

namespace shoal::tag {

struct ContinuousRules {
  static constexpr int kTagger = 0, kRunner = 1;  // the groups

  int taggers, runners, episode_length;
  float edge, max_speed, tagger_top_speed, runner_top_speed, tag_radius;
  float edge_penalty, tagger_step_reward, runner_step_reward, tag_reward, tag_penalty, survival_reward;
  bool runners_exit, full_observation, egocentric, random_starts;
  int slots;  // other agents in an observation
  Table<float> accelerations, turns, start_x, start_y, start_direction;

  explicit ContinuousRules(Setup& setup) {
    constexpr Range<float> kGain{0, kMaxAmount};
    constexpr Range<float> kLoss{-kMaxAmount, 0};
    constexpr Range<float> kPositive{1e-6f, kMaxAmount};
    taggers = setup.integer("num_taggers", 1, {1, kMaxPlayers}, "Agents that chase.");
    runners = setup.integer("num_runners", 10, {1, kMaxPlayers}, "Agents that flee.");
    edge = setup.real("grid_length", 10, kPositive, "Side of the square arena.");
    episode_length = setup.integer("episode_length", 100, {1, kMaxEpisodeLength}, "Step limit.");
    max_speed = setup.real("max_speed", 1, kPositive, "Distance per step.");
    tagger_top_speed = max_speed * setup.real("skill_level_tagger", 1, kGain, "Scales the taggers' top speed.");
    runner_top_speed = max_speed * setup.real("skill_level_runner", 1, kGain, "Scales the runners' top speed.");
    tag_radius = edge * setup.real("tagging_distance", 0.01f, {0, 1}, "Reach of a tag, as a share of grid_length.");
    edge_penalty = setup.real("edge_hit_penalty", 0, kLoss, "Added on hitting the edge.");
    tagger_step_reward = setup.real("step_penalty_for_tagger", 0, kLoss, "Added for a tagger on each step.");
    runner_step_reward = setup.real("step_reward_for_runner", 0, kGain, "Added for a runner on each step.");
    tag_reward = setup.real("tag_reward_for_tagger", 1, kGain, "Added for the nearest tagger on a tag.");
    tag_penalty = setup.real("tag_penalty_for_runner", -1, kLoss, "Added for the runner on a tag.");
    survival_reward = setup.real("end_of_game_reward_for_runner", 1, kGain, "Added for lasting to the step limit.");
    runners_exit =
        setup.flag("runner_exits_game_after_tagged", true, "If false, a runner can be tagged on every step.");
    full_observation = setup.flag("use_full_observation", true, "See all other agents, or only the nearest.");
    const int observed = setup.integer("num_other_agents_observed", 2, {0, 1000}, "How many of the nearest.");
    setup.require(full_observation || observed <= agents(), "num_other_agents_observed",
                  "must not exceed num_taggers + num_runners");
    slots = full_observation ? agents() - 1 : observed;
    egocentric =
        setup.flag("egocentric_observation", false, "See others in one's own frame, and oneself and the walls.");

    const std::vector<float> acceleration_levels = levels(setup, "acceleration", 1, kMaxAmount);
    const std::vector<float> turn_levels = levels(setup, "turn", kPi / 2, 1000);
    accelerations = setup.table(acceleration_levels);
    turns = setup.table(turn_levels);
    const ActionSpace actions = ActionSpace::multi_discrete(
        {static_cast<int>(acceleration_levels.size()), static_cast<int>(turn_levels.size())});
    const int observation_size = 7 * slots + (egocentric ? 8 : 1);
    setup.group("tagger", observation_size, actions);
    setup.group("runner", observation_size, actions);
    setup.time_limit(episode_length);

    SetupRandom random(
        setup.integer("seed", 0, {0, 2'147'483'647}, "Picks the roles and the start that are not given."));
    assign_roles(setup, random);
    lay_out(setup, random);
  }

  SHOAL_FN int agents() const { return taggers + runners; }

 private:
  /// Choice 0 changes nothing; the others are spread evenly from min_NAME to max_NAME.
  static std::vector<float> levels(Setup& setup, const std::string& name, float reach, float limit) {
    const double low = setup.real("min_" + name, -reach, {-limit, limit}, "Lowest " + name + " level.");
    const double high = setup.real("max_" + name, reach, {-limit, limit}, "Highest " + name + " level.");
    setup.require(low <= high, "min_" + name, "must not exceed max_" + name);
    const int count = setup.integer("num_" + name + "_levels", 10, {0, 1000}, "Choices of " + name + " besides 0.");
    std::vector<float> values{0};
    for (int k = 0; k < count; ++k)
      values.push_back(static_cast<float>(low + k * (high - low) / std::max(count - 1, 1)));
    return values;
  }

  void assign_roles(Setup& setup, SetupRandom& random) const {
    const std::vector<float> given = setup.reals("is_tagger", agents(), {0, 1}, "Each agent's role: 1 for a tagger.");
    const auto ones = std::count(given.begin(), given.end(), 1.f);
    const auto zeros = std::count(given.begin(), given.end(), 0.f);
    setup.require(given.empty() || (ones == taggers && zeros == runners), "is_tagger",
                  "must hold num_taggers ones and num_runners zeros");
    int unassigned = taggers;
    for (int id = 0; id < agents(); ++id) {
      const bool tags = given.empty() ? random.uniform_int(agents() - id) < unassigned : given[id] == 1;
      unassigned -= tags ? 1 : 0;
      setup.add_agents(tags ? kTagger : kRunner, 1);
    }
  }

  void lay_out(Setup& setup, SetupRandom& random) {
    const Starts starts = read_starts(setup, agents(), edge);
    const std::vector<float> directions =
        setup.reals("starting_directions", agents(), {-1000, 1000}, "Each agent's first heading, in radians.");
    setup.require(directions.empty() || !starts.random, "random_starts", "must be false when directions are given");
    const auto given_or = [&](std::vector<float> values, const auto& draw) {
      while (static_cast<int>(values.size()) < agents()) values.push_back(draw());
      return setup.table(values);
    };
    random_starts = starts.random;
    start_x = given_or(starts.x, [&] { return random.uniform(0, edge); });
    start_y = given_or(starts.y, [&] { return random.uniform(0, edge); });
    start_direction = given_or(directions, [&] { return static_cast<float>(random.uniform_int(4)) * (kPi / 2); });
  }
};

}  // namespace shoal::tag
