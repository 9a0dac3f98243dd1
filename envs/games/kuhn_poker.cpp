// Kuhn's poker (1950), with the actions and the information-state tensor of OpenSpiel.
#include "cards.h"

namespace shoal::games {
namespace {

class KuhnPoker {
 public:
  static constexpr const char* summary = "Poker with three cards and one bet.";

  explicit KuhnPoker(Setup& setup)
      : duel_(setup, {2 + kCards + 2 * kMostMoves}, ActionSpace::discrete(2).with_mask(), kMostMoves),
        cards_(setup.per_agent<int>("cards")),
        moves_(setup.per_entity<int>("moves", kMostMoves)),
        stakes_(setup.per_agent<int>("stakes")) {}

  SHOAL_FN void reset(auto& world) const {
    world.once([&](auto& env) {
      deal(env, cards_, kCards);
      env.set(duel_.player, 0);
      for (int turn = 0; turn < kMostMoves; ++turn) env.set(moves_, turn, kNone);
      for (int agent = 0; agent < 2; ++agent) env.set(stakes_, agent, 1);
    });
  }

  SHOAL_FN void step(auto& world) const {
    duel_.step(world, [&](auto& env, int player, int action) {
      const int turn = shoal::min(env.time(), kMostMoves) - 1;
      const int own = env.get(stakes_, player) + (action == kBet ? 1 : 0), other = env.get(stakes_, 1 - player);
      env.set(moves_, turn, action);
      env.set(stakes_, player, own);
      const bool folds = own < other, shows = own == other && turn > 0;
      env.terminate(folds || shows);
      return shows && env.get(cards_, player) > env.get(cards_, 1 - player) ? own : folds || shows ? -own : 0;
    });
  }

  SHOAL_FN void observe(auto& agent) const {
    observe_one_hot(agent, agent.id(), 2);
    observe_one_hot(agent, agent.get(cards_), kCards);
    for (int turn = 0; turn < kMostMoves; ++turn) observe_one_hot(agent, agent.get(moves_, turn), 2);
    duel_.wait_for_turn(agent);
  }

  void draw(Canvas& canvas) const {
    for (int agent = 0; agent < 2; ++agent)
      draw_player(canvas, agent, canvas.get(cards_, agent), canvas.get(stakes_, agent),
                  canvas.get(duel_.player) == agent);
  }

  std::string describe(const Canvas& canvas, int agent) const {
    const int own = canvas.get(stakes_, agent), other = canvas.get(stakes_, 1 - agent);
    const bool has_shown = own == other && canvas.time() > 1;
    return "You hold " + rank_name(canvas.get(cards_, agent)) + " and have staked " + std::to_string(own) +
           ". The other has staked " + std::to_string(other) +
           (has_shown ? " and shows " + rank_name(canvas.get(cards_, 1 - agent)) : "") + ".";
  }

  static std::string action_name(int choice) { return choice == kBet ? "bet" : "pass"; }

 private:
  static constexpr int kCards = 3, kMostMoves = 3;
  static constexpr int kNone = -1, kBet = 1;

  Duel duel_;
  Field<int> cards_, moves_, stakes_;
};

}  // namespace

SHOAL_ENVIRONMENT(KuhnPoker)

}  // namespace shoal::games
