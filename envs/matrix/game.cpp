// Cooperative games of two agents, in which one picks a row of a payoff table and the other a column.
#include <shoal/environment.h>

#include <cstdio>

namespace shoal::matrix {
namespace {

/// A game of one step has one table. In the two-step game, the first agent's first action picks one of two more.
struct Payoffs {
  int rows, columns;
  std::vector<float> values;  // [table][row][column]
};

Payoffs read_payoffs(Setup& setup) {
  enum { kClimbing, kPenalty, kTwoStep };
  constexpr float kUsualPenalty = -100;
  const int game =
      setup.choice("game", kClimbing, {"climbing", "penalty", "two_step"}, "The preset, without `payoffs`.");
  const float penalty =
      setup.real("penalty", kUsualPenalty, {-1e9f, 0}, "What miscoordination pays in the penalty game.");
  Payoffs given{};
  const Matrix table = setup.matrix("payoffs", "A row for each action of the first agent.", &given.values);
  setup.require(table.rows == 0 || game == kClimbing, "game", "has no effect beside `payoffs`; leave one of them out");
  setup.require(table.rows <= 1024 && table.columns <= 1024, "payoffs", "may have at most 1024 rows and columns");
  setup.require(game == kPenalty || penalty == kUsualPenalty, "penalty", "needs `game: penalty`");
  if (table.rows > 0) return {table.rows, table.columns, given.values};
  if (game == kClimbing) return {3, 3, {11, -30, 0, -30, 7, 6, 0, 0, 5}};  // both from Claus and Boutilier, 1998
  if (game == kPenalty) return {3, 3, {10, 0, penalty, 0, 2, 0, penalty, 0, 10}};
  return {2, 2, {0, 0, 0, 0, 7, 7, 7, 7, 0, 1, 1, 8}};  // Rashid et al., 2018
}

class Game {
 public:
  static constexpr const char* summary = "Two agents pick a row and a column of a table, and share its payoff.";

  explicit Game(Setup& setup) : Game(setup, add_agents(setup, read_payoffs(setup))) {}

  SHOAL_FN void reset(auto& world) const {
    world.each_agent([&](auto& agent) {
      agent.set(last_action_, -1);
      if (agent.id() == 0) agent.set(stage_, 0);
    });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent(
        [&](auto& agent) { agent.set(last_action_, shoal::min(agent.action(), choices(agent.id()) - 1)); });
    world.each_agent([&](auto& agent) {
      agent.reward(payoff(agent, agent.get(stage_), agent.get(last_action_, 0), agent.get(last_action_, 1)));
    });
    world.once([&](auto& env) {
      const bool goes_on = stages_ > 1 && env.get(stage_) == 0;
      if (goes_on) env.set(stage_, 1 + env.get(last_action_, 0));
      env.terminate(!goes_on);
    });
  }

  /// The stage and the agent's own index, each one-hot. The global state is the stage.
  SHOAL_FN void observe(auto& agent) const {
    for (int stage = 0; stage < stages_; ++stage) {
      const float is_current = agent.get(stage_) == stage ? 1 : 0;
      agent.observe(is_current);
      if (agent.id() == 0) agent.set_global_state(stage, is_current);
    }
    for (int id = 0; id < 2; ++id) agent.observe(id == agent.id() ? 1.f : 0.f);
    for (int choice = choices(agent.id()); choice < shoal::max(rows_, columns_); ++choice) agent.allow(choice, false);
  }

  /// The first rows and columns of the stage's table, with the cell that was played.
  void draw(Canvas& canvas) const {
    constexpr int kMostDrawn = 12;
    const bool has_played = canvas.time() > shoal::min(canvas.get(stage_), 1);
    for (int row = 0; row < shoal::min(rows_, kMostDrawn); ++row) {
      for (int column = 0; column < shoal::min(columns_, kMostDrawn); ++column) {
        const bool is_played =
            has_played && canvas.get(last_action_, 0) == row && canvas.get(last_action_, 1) == column;
        const Vec2 centre{to_float(column), -to_float(row)}, half{0.46f, 0.46f};
        canvas.rectangle(centre - half, centre + half, is_played ? colours::kBlue : colours::kWhite.faded(0.08f));
        char text[16];
        std::snprintf(text, sizeof text, "%.3g", payoff(canvas, canvas.get(stage_), row, column));
        canvas.text(centre, 0.2f, text, colours::kWhite);
      }
    }
  }

 private:
  static Payoffs add_agents(Setup& setup, Payoffs payoffs) {
    const int stages = static_cast<int>(payoffs.values.size()) / (payoffs.rows * payoffs.columns);
    const ActionSpace actions = ActionSpace::discrete(shoal::max(payoffs.rows, payoffs.columns));
    setup.add_agents(setup.group("agent", stages + 2, payoffs.rows == payoffs.columns ? actions : actions.with_mask()),
                     2);
    setup.global_state(stages);
    setup.time_limit(shoal::min(stages, 2));
    return payoffs;
  }

  Game(Setup& setup, const Payoffs& payoffs)
      : rows_(payoffs.rows),
        columns_(payoffs.columns),
        stages_(static_cast<int>(payoffs.values.size()) / (rows_ * columns_)),
        payoffs_(setup.table(payoffs.values)),
        stage_(setup.per_env<int>("stage")),
        last_action_(setup.per_agent<int>("last_action")) {}

  SHOAL_FN int choices(int id) const { return id == 0 ? rows_ : columns_; }
  SHOAL_FN float payoff(const auto& entity, int stage, int row, int column) const {
    return entity.get(payoffs_, (stage * rows_ + row) * columns_ + column);
  }

  int rows_, columns_, stages_;
  Table<float> payoffs_;
  Variable<int> stage_;
  Field<int> last_action_;
};

}  // namespace

SHOAL_ENVIRONMENT(Game)

}  // namespace shoal::matrix
