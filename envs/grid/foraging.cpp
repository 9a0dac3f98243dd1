// Level-based foraging (Albrecht and Ramamoorthy, 2013), by the rules of lbforaging 2.0.0.
#include <array>

#include "cells.h"

namespace shoal::grid {
namespace {

struct Rules {
  static constexpr int kMostOfAKind = 30;  // of players, and of food: each is a bit of a word

  struct Task {
    const char* name;
    int side, players, food;
    bool is_short_sighted, is_cooperative;
  };
  static constexpr std::array<Task, 7> kTasks{{{"10x10-3p-3f", 10, 3, 3, false, false},
                                               {"2s-10x10-3p-3f", 10, 3, 3, true, false},
                                               {"8x8-2p-2f-coop", 8, 2, 2, false, true},
                                               {"2s-8x8-2p-2f-coop", 8, 2, 2, true, true},
                                               {"15x15-3p-5f", 15, 3, 5, false, false},
                                               {"15x15-4p-3f", 15, 4, 3, false, false},
                                               {"15x15-4p-5f", 15, 4, 5, false, false}}};

  explicit Rules(Setup& setup) {
    std::vector<std::string> names(kTasks.size());
    for (std::size_t i = 0; i < names.size(); ++i) names[i] = kTasks[i].name;
    const Task& task = kTasks[setup.choice("task", 0, names, "A standard task, which sets the next five defaults.")];
    players = setup.integer("players", task.players, {1, kMostOfAKind}, "The number of agents.");
    food = setup.integer("max_num_food", task.food, {1, kMostOfAKind}, "An episode has less if no more fits.");
    std::vector<float> size = setup.reals("field_size", 2, {3, 1000}, "The rows and the columns.");
    if (size.empty()) size.assign(2, to_float(task.side));
    rows = to_int(size[0]);
    columns = to_int(size[1]);
    setup.require(to_float(rows) == size[0] && to_float(columns) == size[1], "field_size", "must be whole numbers");
    setup.require(players < rows * columns, "players", "must be fewer than the cells");
    sight = setup.integer("sight", task.is_short_sighted ? 2 : shoal::max(rows, columns), {0, 1000}, "In cells.");
    force_coop = setup.flag("force_coop", task.is_cooperative, "Whether all food has the top level.");
    setup.derived_defaults({"players", "max_num_food", "sight", "force_coop"});
    min_player_level = setup.integer("min_player_level", 1, {1, 1000}, "A player's lowest level.");
    max_player_level = setup.integer("max_player_level", 2, {1, 1000}, "A player's highest level.");
    min_food_level = setup.integer("min_food_level", 1, {1, 1000}, "A food's lowest level.");
    max_food_level = setup.integer("max_food_level", 0, {0, 3000}, "0 is the sum of the three lowest player levels.");
    setup.require(min_player_level <= max_player_level, "min_player_level", "must not exceed max_player_level");
    setup.require(min_food_level <= (max_food_level > 0 ? max_food_level : shoal::min(players, 3) * min_player_level),
                  "min_food_level", "must not exceed the top level of food; set max_food_level");
    setup.time_limit(setup.integer("max_episode_steps", 50, {1, 1'000'000}, "The step that truncates an episode."));
    normalizes_reward = setup.flag("normalize_reward", true, "Whether clearing the field pays the team 1 in all.");
    shows_levels = setup.flag("observe_agent_levels", true, "Whether players see each other's levels.");
    penalty = setup.real("penalty", 0, {0, 1e6f}, "The cost of a load that fails.");
    const int observed = 3 * food + (shows_levels ? 3 : 2) * players;
    setup.add_agents(setup.group("agent", observed, ActionSpace::discrete(6)), players);
  }

  int players, food, rows, columns, sight;
  int min_player_level, max_player_level, min_food_level, max_food_level;
  bool force_coop, normalizes_reward, shows_levels;
  float penalty;
};

/// Players, or food.
struct Pieces {
  Pieces(Setup& setup, const std::string& prefix, int count)
      : row(setup.per_entity<int>(prefix + "row", count)),
        column(setup.per_entity<int>(prefix + "col", count)),
        level(setup.per_entity<int>(prefix + "level", count)) {}

  Field<int> row, column, level;
};

class Foraging {
 public:
  static constexpr const char* summary = "Players on a grid load food together, if their levels add up to its own.";
  static constexpr bool lockstep = true;

  explicit Foraging(Setup& setup)
      : rules_(setup),
        players_(setup, "", rules_.players),
        food_(setup, "food_", rules_.food),
        food_total_(setup.per_env<int>("food_total")),
        claim_(setup.per_agent<int>("claim", kScratch)),
        strength_(setup.per_agent<int>("strength", kScratch)),
        lift_(setup.per_entity<int>("lift", rules_.food, kScratch)) {}

  SHOAL_FN void reset(auto& world) const {
    world.once([&](auto& env) {
      place_players(env);
      place_food(env);
    });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& player) { claim_a_cell(player); });
    world.each_agent([&](auto& player) { move_if_unopposed(player); });
    world.each(rules_.food, [&](auto& food) {
      auto lift = food.integer(0);
      for (int player = 0; player < rules_.players; ++player) lift += strength_at(food, player, food.id());
      food.set(lift_, lift);
    });
    world.each_agent([&](auto& player) { pay(player); });
    world.once([&](auto& env) {
      auto left = env.integer(0);
      for (int food = 0; food < rules_.food; ++food) {
        const auto level = env.get(food_.level, food);
        env.set(food_.level, food, env.get(lift_, food) >= level ? env.integer(0) : level);
        left += env.get(food_.level, food);
      }
      env.terminate(left == 0);
    });
  }

  /// Near the top or the left edge, a player sees players farther away than food, as in the original.
  SHOAL_FN void observe(auto& player) const {
    using Int = decltype(player.integer(0));
    const Int row = player.get(players_.row), column = player.get(players_.column);
    const Int top = shoal::max(row - rules_.sight, 0), left = shoal::max(column - rules_.sight, 0);
    const auto within = [&](const Pieces& pieces, int index, Int first_row, Int first_column) {
      const Int down = player.get(pieces.row, index) - first_row,
                across = player.get(pieces.column, index) - first_column;
      return one_if<Int>(shoal::min(down, across) >= 0 && shoal::max(down, across) <= 2 * rules_.sight &&
                         player.get(pieces.level, index) > 0)
             << index;
    };
    Int seen_food{}, seen_players{};
    for (int food = 0; food < rules_.food; ++food)
      seen_food |= within(food_, food, row - rules_.sight, column - rules_.sight);
    for (int other = 0; other < rules_.players; ++other) seen_players |= within(players_, other, top, left);
    const Int self = Int{} + (1 << player.id());
    list(player, food_, seen_food, rules_.food, top, left, true);
    list(player, players_, self, 1, top, left, rules_.shows_levels);
    list(player, players_, seen_players & ~self, rules_.players - 1, top, left, rules_.shows_levels);
  }

  void draw(Canvas& canvas) const {
    draw_grid(canvas, rules_.rows, rules_.columns);
    const auto draw_pieces = [&](const Pieces& pieces, bool are_players) {
      for (int index = 0; index < pieces.level.count; ++index) {
        const int level = canvas.get(pieces.level, index);
        const Vec2 centre = centre_of(canvas.get(pieces.row, index), canvas.get(pieces.column, index));
        const float shown = level > 0 ? 1 : 0;
        are_players ? draw_cell(canvas, centre, 0.74f, colours::kBlue)
                    : canvas.circle(centre, 0.4f, colours::kGreen.faded(shown));
        canvas.text(centre, 0.5f, std::to_string(level), Colour{15, 20, 32}.faded(shown));
      }
    };
    draw_pieces(food_, false);
    draw_pieces(players_, true);
  }

 private:
  enum Action { kNone, kNorth, kSouth, kWest, kEast, kLoad };

  SHOAL_FN auto cell_of(const auto& entity, const Pieces& pieces, int index) const {
    return entity.get(pieces.row, index) * rules_.columns + entity.get(pieces.column, index);
  }

  SHOAL_FN void place_players(auto& env) const {
    for (int player = 0; player < rules_.players; ++player) {
      const auto cell = draw_unused(env, rules_.rows * rules_.columns, player,
                                    [&](int other) { return cell_of(env, players_, other); });
      const auto row = row_of(cell, rules_.columns);
      env.set(players_.row, player, row);
      env.set(players_.column, player, cell - row * rules_.columns);
      const int levels = rules_.max_player_level - rules_.min_player_level + 1;
      env.set(players_.level, player, rules_.min_player_level + env.uniform_int(levels));
    }
  }

  SHOAL_FN auto top_food_level(const auto& env) const {
    if (rules_.max_food_level > 0) return env.integer(rules_.max_food_level);
    auto sum = env.integer(0);
    for (int player = 0; player < rules_.players; ++player) {
      const auto level = env.get(players_.level, player);
      auto lower = env.integer(0);  // players that come before this one by level, and then by index
      for (int other = 0; other < rules_.players; ++other)
        lower = env.get(players_.level, other) < level + (other < player ? 1 : 0) ? lower + 1 : lower;
      sum = lower < 3 ? sum + level : sum;
    }
    return sum;
  }

  /// Food that finds no place has the level 0, and lies in the last cell, so that it comes last.
  SHOAL_FN void place_food(auto& env) const {
    using Int = decltype(env.integer(0));
    constexpr int kMostTries = 1000;
    for (int food = 0; food < rules_.food; ++food) {
      env.set(food_.row, food, rules_.rows - 1);
      env.set(food_.column, food, rules_.columns - 1);
      env.set(food_.level, food, 0);
    }
    const Int top = top_food_level(env), lowest = rules_.force_coop ? top : env.integer(rules_.min_food_level);
    Int placed{}, total{};
    for (int tries = 0; tries < kMostTries && any(placed < rules_.food); ++tries) {
      const Int row = 1 + env.uniform_int(rules_.rows - 2);
      const Int column = 1 + env.uniform_int(rules_.columns - 2);
      const Int level = lowest + to_int(env.uniform(0, 1) * to_float(top - lowest + 1));
      auto fits = placed < rules_.food;
      for (int player = 0; player < rules_.players; ++player)
        fits = fits && cell_of(env, players_, player) != row * rules_.columns + column;
      for (int food = 0; food < rules_.food; ++food)
        fits = fits && (env.get(food_.level, food) == 0 || steps_between(env, food_, food, row, column) > 2);
      insert_food(env, fits, row, column, level);
      placed = fits ? placed + 1 : placed;
      total = fits ? total + level : total;
    }
    env.set(food_total_, total);
  }

  /// Keeps the food sorted by row and then column.
  template <class Int>
  SHOAL_FN void insert_food(auto& env, auto inserts, Int row, Int column, Int level) const {
    for (int food = 0; food < rules_.food; ++food) {
      const auto swaps = inserts && row * rules_.columns + column < cell_of(env, food_, food);
      const auto exchange = [&](Field<int> field, Int& held) {
        const Int there = env.get(field, food);
        env.set(field, food, swaps ? held : there);
        held = swaps ? there : held;
      };
      exchange(food_.row, row);
      exchange(food_.column, column);
      exchange(food_.level, level);
    }
  }

  template <class Int>
  SHOAL_FN static Int steps_between(const auto& entity, const Pieces& pieces, int index, Int row, Int column) {
    const Int down = entity.get(pieces.row, index) - row, across = entity.get(pieces.column, index) - column;
    return shoal::max(down, -down) + shoal::max(across, -across);
  }

  SHOAL_FN void claim_a_cell(auto& player) const {
    using Int = decltype(player.integer(0));
    const Int action = player.action();
    const Int row = player.get(players_.row) + one_if<Int>(action == +kSouth) - one_if<Int>(action == +kNorth);
    const Int column = player.get(players_.column) + one_if<Int>(action == +kEast) - one_if<Int>(action == +kWest);
    const Int cell = row * rules_.columns + column;
    auto is_open = row >= 0 && row < rules_.rows && column >= 0 && column < rules_.columns;
    for (int food = 0; food < rules_.food; ++food)
      is_open = is_open && (player.get(food_.level, food) == 0 || cell_of(player, food_, food) != cell);
    player.set(claim_, is_open ? cell : cell_of(player, players_, player.id()));
    player.set(strength_, action == +kLoad ? player.get(players_.level) : Int{});
  }

  SHOAL_FN void move_if_unopposed(auto& player) const {
    const auto cell = player.get(claim_);
    auto claims = player.integer(0);
    for (int other = 0; other < rules_.players; ++other)
      claims = player.get(claim_, other) == cell ? claims + 1 : claims;
    const auto row = row_of(cell, rules_.columns);
    player.set(players_.row, claims == 1 ? row : player.get(players_.row));
    player.set(players_.column, claims == 1 ? cell - row * rules_.columns : player.get(players_.column));
  }

  /// The player's level if it is loading that food, and otherwise 0.
  SHOAL_FN auto strength_at(const auto& entity, int player, int food) const {
    const auto steps =
        steps_between(entity, food_, food, entity.get(players_.row, player), entity.get(players_.column, player));
    return steps == 1 && entity.get(food_.level, food) > 0 ? entity.get(strength_, player) : entity.integer(0);
  }

  SHOAL_FN void pay(auto& player) const {
    for (int food = 0; food < rules_.food; ++food) {
      const auto lift = player.get(lift_, food);
      if (!any(lift > 0)) continue;
      const auto own = strength_at(player, player.id(), food), level = player.get(food_.level, food);
      auto share = to_float(own * level);
      if (rules_.normalizes_reward)
        share /= to_float(shoal::max(lift, 1)) * to_float(shoal::max(player.get(food_total_), 1));
      player.reward(own == 0 ? player.real(0) : lift >= level ? share : player.real(-rules_.penalty));
    }
  }

  /// Observes the pieces whose bits are set, in their order, and then blanks up to `slots`.
  template <class Int>
  SHOAL_FN static void list(auto& player, const Pieces& pieces, Int bits, int slots, Int top, Int left,
                            bool shows_level) {
    for (int slot = 0; slot < slots; ++slot) {
      const Int lowest = bits & -bits;
      bits ^= lowest;
      Int row = top - 1, column = left - 1, level{};
      for (int index = slot; index < pieces.level.count; ++index) {
        const auto is_next = lowest == 1 << index;
        row = is_next ? player.get(pieces.row, index) : row;
        column = is_next ? player.get(pieces.column, index) : column;
        level = is_next ? player.get(pieces.level, index) : level;
      }
      player.observe(to_float(row - top));
      player.observe(to_float(column - left));
      if (shows_level) player.observe(to_float(level));
    }
  }

  Rules rules_;
  Pieces players_, food_;
  Variable<int> food_total_;
  Field<int> claim_, strength_;  // a player's cell after its move, and its level if it loads
  Field<int> lift_;              // by food: the levels that load it
};

}  // namespace

SHOAL_ENVIRONMENT(Foraging)

}  // namespace shoal::grid
