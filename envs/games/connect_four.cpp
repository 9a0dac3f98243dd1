// Connect four. An action is a column, as in OpenSpiel.
#include "duel.h"

namespace shoal::games {
namespace {

class ConnectFour {
 public:
  static constexpr const char* summary = "Two players drop discs into seven columns, until one has four in a line.";

  explicit ConnectFour(Setup& setup)
      : duel_(setup, {kRows, kColumns, 2}, ActionSpace::discrete(kColumns).with_mask(), kCells),
        board_(setup.per_entity<int>("board", kCells)) {}

  SHOAL_FN void reset(auto& world) const {
    world.each(kCells, [&](auto& cell) {
      cell.set(board_, kEmpty);
      if (cell.id() == 0) cell.set(duel_.player, 0);
    });
  }

  /// A disc for a full column goes into the next one that has room.
  SHOAL_FN void step(auto& world) const {
    duel_.step(world, [&](auto& env, int player, int column) {
      for (int tries = 0; tries < kColumns && !has_room(env, column); ++tries) column = (column + 1) % kColumns;
      int row = 0;
      while (row + 1 < kRows && disc_at(env, row, column) != kEmpty) ++row;
      env.set(board_, row * kColumns + column, player);
      const auto is_line = [&](int up, int right) {
        return run_from(env, row, column, up, right) + run_from(env, row, column, -up, -right) + 1 >= kWinningRun;
      };
      const bool wins = is_line(0, 1) || is_line(1, 0) || is_line(1, 1) || is_line(1, -1);
      bool is_full = true;
      for (int each = 0; each < kColumns; ++each) is_full &= !has_room(env, each);
      env.terminate(wins || is_full);
      return wins ? 1 : 0;
    });
  }

  SHOAL_FN void observe(auto& agent) const {
    for (int cell = 0; cell < kCells; ++cell) {
      const int disc = agent.get(board_, cell);
      agent.observe(disc == agent.id() ? 1.f : 0.f);
      agent.observe(disc == 1 - agent.id() ? 1.f : 0.f);
    }
    for (int column = 0; column < kColumns; ++column) agent.allow(column, has_room(agent, column));
    duel_.wait_for_turn(agent);
  }

  void draw(Canvas& canvas) const {
    canvas.rectangle({-0.6f, -0.6f}, {kColumns - 0.4f, kRows - 0.4f}, colours::kBlue.faded(0.35f));
    for (int row = 0; row < kRows; ++row) {
      for (int column = 0; column < kColumns; ++column) {
        const int disc = disc_at(canvas, row, column);
        canvas.circle({to_float(column), to_float(row)}, 0.42f, disc == kEmpty ? kInk : Duel::colour_of(disc));
      }
    }
  }

  std::string describe(const Canvas& canvas, int agent) const {
    std::string text;
    for (int row = kRows - 1; row >= 0; --row, text += '\n') {
      for (int column = 0; column < kColumns; ++column) {
        const int disc = disc_at(canvas, row, column);
        text += disc == kEmpty ? " ." : disc == agent ? " X" : " o";
      }
    }
    return text + " 0 1 2 3 4 5 6   Your discs are X.";
  }

 private:
  static constexpr int kRows = 6, kColumns = 7, kCells = kRows * kColumns, kWinningRun = 4;
  static constexpr int kEmpty = -1;

  SHOAL_FN int disc_at(const auto& env, int row, int column) const { return env.get(board_, row * kColumns + column); }
  SHOAL_FN bool has_room(const auto& env, int column) const { return disc_at(env, kRows - 1, column) == kEmpty; }

  /// How many more discs of the same player follow the cell in one direction.
  SHOAL_FN int run_from(const auto& env, int row, int column, int up, int right) const {
    const int player = disc_at(env, row, column);
    for (int run = 0;; ++run) {
      row += up;
      column += right;
      if (row < 0 || row >= kRows || column < 0 || column >= kColumns || disc_at(env, row, column) != player)
        return run;
    }
  }

  Duel duel_;
  Field<int> board_;  // [row][column], from the bottom: the agent whose disc is there, or kEmpty
};

}  // namespace

SHOAL_ENVIRONMENT(ConnectFour)

}  // namespace shoal::games
