#include <fmt/format.h>
#include <fmt/ostream.h>
#include <fmt/ranges.h>
#include <shoal/tournament.h>

#include <boost/algorithm/string/trim.hpp>
#include <istream>

#include "engine/base/scalars.h"
#include "engine/cluster/job.h"
#include "engine/report/frame_renderer.h"
#include "engine/train/evaluator.h"
#include "engine/train/screening.h"

namespace shoal {
namespace engine {
namespace {

void expect_playable(const EnvSpec& env, int agent) {
  const auto takes_turns = [](const GroupSpec& group) {
    return group.deciders > 0 && group.actions.choices.size() == 1;
  };
  if (!std::ranges::all_of(env.groups, takes_turns)) {
    throw ConfigError(
        fmt::format("the agents of {} do not take turns with one choice each; watch it with `shoal replay`", env.name));
  }
  if (agent < 0 || agent >= env.agents)
    throw ConfigError(fmt::format("{} has the agents 0 to {}, not {}", env.name, env.agents - 1, agent));
}

/// The policies choose for every agent, and the person's choice then replaces that of their agent.
class Game {
 public:
  Game(const Settings& settings, kernels::Backend backend, const PlayOptions& options, std::istream& input,
       std::ostream& output)
      : env_(*settings.environment),
        person_(options.agent),
        input_(input),
        output_(output),
        evaluator_(settings, backend, 1, options.greedy),
        renderer_(env_),
        places_(env_.spec.agents) {
    for (const AgentArrays& arrays : evaluator_.shard().agent_sets()) {
      for (int slot = 0; const int group : arrays.agent_set.groups) {
        for (const int agent : env_.spec.groups[group].agents) places_[agent] = {&arrays, slot++};
      }
    }
  }

  void play() {
    double total = 0;
    for (int game = 0; !has_quit_; ++game) {
      fmt::print(output_, "\nGame {}. You are agent {}.\n", game + 1, person_);
      double own = 0;
      const auto watch = [&](int steps) {
        if (steps > 0) own += of(person_, &AgentArrays::rewards, 1).front();
        return !has_quit_;
      };
      evaluator_.play(game, 1, watch, [&] { take_turn(); });
      if (has_quit_) return;
      total += own;
      fmt::print(output_, "\n{}\nThe game is over, with a return of {:g}. Your total is {:g}.\n", view(), own, total);
      // So that it ends with the input even where the person never gets a turn.
      if (!std::exchange(has_moved_, false)) ask("Press Enter for the next game, or type quit: ");
    }
  }

 private:
  struct Place {
    const AgentArrays* arrays;
    int slot;
  };

  kernels::Backend backend() const { return evaluator_.shard().backend(); }

  /// The agent's `size` values in one of its arrays.
  template <class T>
  std::vector<T> of(int agent, kernels::Buffer<T> AgentArrays::*array, std::ptrdiff_t size) const {
    const std::vector<T> all = (places_[agent].arrays->*array).download(backend());
    return {all.begin() + places_[agent].slot * size, all.begin() + (places_[agent].slot + 1) * size};
  }

  std::string name_of(int choice) const {
    return env_.hooks.action_name != nullptr ? env_.hooks.action_name(env_.object.get(), choice)
                                             : std::to_string(choice);
  }

  std::string view() {
    if (env_.hooks.describe == nullptr) {
      const auto [arrays, slot] = places_[person_];
      const std::size_t size = arrays->agent_set.observation_size;
      const std::vector<float> observations = arrays->download_observations(backend());
      return fmt::format("You observe {:g}.", fmt::join(std::span(observations).subspan(slot * size, size), " "));
    }
    return renderer_.describe(state_of(evaluator_.shard()), person_);
  }

  std::string ask(const std::string& prompt) {
    output_ << prompt << std::flush;
    std::string line;
    const bool has_line = static_cast<bool>(std::getline(input_, line));
    line = lower_case(boost::trim_copy(line));
    has_quit_ = !has_line || line == "quit";
    return line;
  }

  void take_turn() {
    if (of(person_, &AgentArrays::deciding, 1).front() != 0) ask_for_move();
    for (int agent = 0; agent < env_.spec.agents && !has_quit_; ++agent) {
      if (agent != person_ && of(agent, &AgentArrays::deciding, 1).front() != 0)
        fmt::print(output_, "Agent {} plays {}.\n", agent, name_of(of(agent, &AgentArrays::actions, 1).front()));
    }
  }

  void ask_for_move() {
    const auto [arrays, slot] = places_[person_];
    const std::vector<std::uint8_t> mask = of(person_, &AgentArrays::masks, arrays->agent_set.mask_size());
    std::map<std::string, int> legal;  // by what may be typed
    std::vector<std::string> names;
    for (int choice = 0; choice < arrays->agent_set.actions.choices.front(); ++choice) {
      if (!mask.empty() && mask[choice] == 0) continue;
      names.push_back(name_of(choice));
      legal[lower_case(names.back())] = choice;
    }
    fmt::print(output_, "\n{}\n", view());
    has_moved_ = true;
    while (true) {
      const std::string line = ask(fmt::format("Your move ({}, or quit): ", fmt::join(names, ", ")));
      if (has_quit_) return;
      if (legal.contains(line)) return backend().queue.upload(arrays->actions.data() + slot, &legal[line], sizeof(int));
      output_ << "That is not one of the moves.\n";
    }
  }

  const Environment& env_;
  int person_;
  std::istream& input_;
  std::ostream& output_;
  Evaluator evaluator_;
  FrameRenderer renderer_;
  std::vector<Place> places_;  // by agent
  bool has_quit_ = false;
  bool has_moved_ = false;  // in this game
};

}  // namespace
}  // namespace engine

void play(const Config& config, std::istream& input, std::ostream& output, const PlayOptions& options) {
  const engine::Settings settings = engine::read_settings(config);
  engine::expect_playable(settings.environment->spec, options.agent);
  screen(settings);
  const engine::Job job(settings, {engine::Job::Scope::kOneShard});
  engine::Game(settings, job.first_backend(), options, input, output).play();
}

}  // namespace shoal
