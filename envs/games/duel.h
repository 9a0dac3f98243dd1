// What the games of two players who take turns have in common. Agent 0 moves first.
#pragma once

#include <shoal/environment.h>

namespace shoal::games {

inline constexpr Colour kInk{15, 20, 32};

struct Duel {
  Duel(Setup& setup, const std::vector<int>& observation_shape, const ActionSpace& actions, int longest_game) {
    const int group = setup.group("agent", observation_shape, actions);
    setup.add_agents(group, 2);
    setup.turns(group, 1);
    setup.time_limit(longest_game + 1);  // the rules end every game first
    player = setup.per_env<int>("player");
    action_ = setup.per_agent<int>("action", kScratch);
    payoff_ = setup.per_env<int>("payoff", kScratch);
  }

  /// `move(env, player, action)` makes the move, and returns what the player has won from the other.
  SHOAL_FN void step(auto& world, const auto& move) const {
    world.each_agent([&](auto& agent) { agent.set(action_, agent.action()); });
    world.once([&](auto& env) {
      const int mover = env.get(player);
      env.set(player, 1 - mover);
      const int won = move(env, mover, env.get(action_, mover));
      env.set(payoff_, mover == 0 ? won : -won);
    });
    world.each_agent(
        [&](auto& agent) { agent.reward(to_float(agent.id() == 0 ? agent.get(payoff_) : -agent.get(payoff_))); });
  }

  SHOAL_FN void wait_for_turn(const auto& agent) const { agent.wait(agent.get(player) != agent.id()); }

  static Colour colour_of(int agent) { return agent == 0 ? colours::kRed : colours::kYellow; }

  Variable<int> player;  // who moves next

 private:
  Field<int> action_;
  Variable<int> payoff_;  // of agent 0
};

}  // namespace shoal::games
