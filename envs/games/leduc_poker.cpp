// Leduc hold'em (Southey et al., 2005), with the actions and the information-state tensor of OpenSpiel.
#include "cards.h"

namespace shoal::games {
namespace {

class LeducPoker {
 public:
  static constexpr const char* summary = "Poker with six cards, one of them public, and two rounds of bets.";

  explicit LeducPoker(Setup& setup)
      : duel_(setup, {2 + 2 * kCards + 2 * kMostMoves}, ActionSpace::discrete(3).with_mask(), kMostMoves),
        cards_(setup.per_entity<int>("cards", 3)),
        moves_(setup.per_entity<int>("moves", kMostMoves)),
        next_move_(setup.per_env<int>("next_move")),
        raises_(setup.per_env<int>("raises")),
        stakes_(setup.per_agent<int>("stakes")) {}

  SHOAL_FN void reset(auto& world) const {
    world.once([&](auto& env) {
      deal(env, cards_, kCards);
      start_round(env, 0);
      for (int turn = 0; turn < kMostMoves; ++turn) env.set(moves_, turn, kFold);
      for (int agent = 0; agent < 2; ++agent) env.set(stakes_, agent, 1);
    });
  }

  /// A move that the mask forbids is a call.
  SHOAL_FN void step(auto& world) const {
    duel_.step(world, [&](auto& env, int player, int chosen) {
      const int action = is_legal(env, player, chosen) ? chosen : kCall;
      const int turn = shoal::min(env.get(next_move_), kMostMoves - 1), round = turn / kMovesInRound;
      if (action == kFold) {
        env.terminate(true);
        return -env.get(stakes_, player);
      }
      const int stake = env.get(stakes_, 1 - player) + (action == kRaise ? 2 << round : 0);
      env.set(stakes_, player, stake);
      env.set(moves_, turn, action);
      env.set(raises_, env.get(raises_) + (action == kRaise ? 1 : 0));
      env.set(next_move_, turn + 1);
      if (action == kRaise || turn % kMovesInRound == 0) return 0;
      start_round(env, round + 1);
      env.terminate(round == 1);
      return round == 1 ? stake * shoal::clamp(strength(env, player) - strength(env, 1 - player), -1, 1) : 0;
    });
  }

  SHOAL_FN void observe(auto& agent) const {
    observe_one_hot(agent, agent.id(), 2);
    observe_one_hot(agent, agent.get(cards_, agent.id()), kCards);
    observe_one_hot(agent, round_of(agent) > 0 ? agent.get(cards_, kPublic) : -1, kCards);
    for (int turn = 0; turn < kMostMoves; ++turn) observe_one_hot(agent, agent.get(moves_, turn) - kCall, 2);
    for (int choice = kFold; choice <= kRaise; ++choice) agent.allow(choice, is_legal(agent, agent.id(), choice));
    duel_.wait_for_turn(agent);
  }

  void draw(Canvas& canvas) const {
    for (int agent = 0; agent < 2; ++agent)
      draw_player(canvas, agent, rank_of(canvas, agent), canvas.get(stakes_, agent), canvas.get(duel_.player) == agent);
    draw_card(canvas, {0, 0}, rank_of(canvas, kPublic), colours::kWhite.faded(round_of(canvas) > 0 ? 1 : 0.2f));
  }

  std::string describe(const Canvas& canvas, int agent) const {
    return "You hold " + rank_name(rank_of(canvas, agent)) + " and have staked " +
           std::to_string(canvas.get(stakes_, agent)) + ". The other has staked " +
           std::to_string(canvas.get(stakes_, 1 - agent)) +
           (round_of(canvas) > 1 ? " and shows " + rank_name(rank_of(canvas, 1 - agent)) : "") + "." +
           (round_of(canvas) > 0 ? " The public card is " + rank_name(rank_of(canvas, kPublic)) + "." : "");
  }

  static std::string action_name(int choice) { return choice == kFold ? "fold" : choice == kCall ? "call" : "raise"; }

 private:
  static constexpr int kCards = 6, kRanks = 3, kPublic = 2;
  static constexpr int kMovesInRound = 4, kMostMoves = 2 * kMovesInRound, kMostRaises = 2;
  static constexpr int kFold = 0, kCall = 1, kRaise = 2;

  SHOAL_FN void start_round(auto& env, int round) const {
    env.set(duel_.player, 0);
    env.set(next_move_, round * kMovesInRound);
    env.set(raises_, 0);
  }

  /// 2 at the showdown.
  SHOAL_FN int round_of(const auto& env) const { return env.get(next_move_) / kMovesInRound; }
  SHOAL_FN int rank_of(const auto& env, int place) const { return env.get(cards_, place) / 2; }
  SHOAL_FN int strength(const auto& env, int player) const {
    return rank_of(env, player) == rank_of(env, kPublic) ? kRanks : rank_of(env, player);
  }

  SHOAL_FN bool is_legal(const auto& env, int player, int action) const {
    return action == kFold ? env.get(stakes_, player) < env.get(stakes_, 1 - player)
                           : action == kCall || env.get(raises_) < kMostRaises;
  }

  Duel duel_;
  Field<int> cards_;  // each agent's, and the public one
  Field<int> moves_;  // [round][turn], with kFold for none
  Variable<int> next_move_, raises_;
  Field<int> stakes_;
};

}  // namespace

SHOAL_ENVIRONMENT(LeducPoker)

}  // namespace shoal::games
