// The script that plays the enemies: attack an ally in range, or else chase one in sight, or else cross the map.
#pragma once

#include "battle.h"

namespace shoal::smax {

/// Its functions are phases over the enemies.
class EnemyScript {
 public:
  EnemyScript(Setup& setup, const Battle& battle)
      : picks_targets_(setup.choice("attack_mode", 0, {"closest", "random"}, "How an enemy takes a new target.") == 1),
        shoots_(setup.flag("enemy_shoots", true, "If false, the enemies only walk.")),
        target_(setup.per_entity<int>("enemy_target", battle.enemies())),
        goal_(setup.per_entity<Vec2>("enemy_goal", battle.enemies())),
        pick_(setup.per_entity<float>("pick", battle.enemies())) {}

  SHOAL_FN void start(auto& enemy, const Battle& battle) const {
    const auto here = enemy.get(battle.position, battle.allies + enemy.id());
    enemy.set(target_, kNone);
    enemy.set(goal_, Vector2{battle.size.x - here.x, battle.size.y - here.y});
    enemy.set(pick_, enemy.uniform(0, 1));
  }

  SHOAL_FN void act(auto& enemy, const Battle& battle) const {
    const int id = battle.allies + enemy.id();
    const auto target = choose_target(enemy, battle);
    const auto chased = pick_within(enemy, battle, battle.sight_of);
    const auto destination =
        select(chased != kNone, enemy.get(battle.position, shoal::max(chased, 0)), enemy.get(goal_));
    auto action = move_along(enemy, destination - enemy.get(battle.position, id));
    if (shoots_) action = target != kNone ? kFirstAttack + (battle.allies - 1) - target : action;
    battle.order(enemy, id, action);
    enemy.set(target_, target);
    enemy.set(pick_, enemy.uniform(0, 1));
  }

 private:
  static constexpr int kNone = -1;

  /// Calls `visit(ally, is_near, squared_distance)` by falling id. `distances` gives, by type, how far is near.
  SHOAL_FN static void for_allies(const auto& enemy, const Battle& battle, Table<float> distances, const auto& visit) {
    const int id = battle.allies + enemy.id();
    const auto here = enemy.get(battle.position, id);
    const auto distance = battle.is_alive(enemy, id) ? battle.trait(enemy, distances, id) : enemy.real(0);
    for (int ally = battle.allies - 1; ally >= 0; --ally) {
      const auto offset = enemy.get(battle.position, ally) - here;
      visit(ally, battle.is_alive(enemy, ally) && is_within(offset, distance), dot(offset, offset));
    }
  }

  /// The near ally that this step's `pick` falls on, or kNone.
  SHOAL_FN auto pick_within(const auto& enemy, const Battle& battle, Table<float> distances) const {
    auto count = enemy.integer(0);
    for_allies(enemy, battle, distances, [&](int, auto is_near, auto) { count = is_near ? count + 1 : count; });
    auto to_skip = to_int(enemy.get(pick_) * to_float(count));
    auto picked = enemy.integer(kNone);
    for_allies(enemy, battle, distances, [&](int ally, auto is_near, auto) {
      picked = is_near && to_skip == 0 ? enemy.integer(ally) : picked;
      to_skip = is_near ? to_skip - 1 : to_skip;
    });
    return picked;
  }

  /// An enemy keeps its target while that stays in range.
  SHOAL_FN auto choose_target(const auto& enemy, const Battle& battle) const {
    auto kept = enemy.integer(kNone);
    auto nearest = kept;
    auto least = enemy.real(kInfinity);
    for_allies(enemy, battle, battle.range_of, [&](int ally, auto is_near, auto squared_distance) {
      kept = is_near && enemy.get(target_) == ally ? enemy.integer(ally) : kept;
      const auto is_nearest = is_near && squared_distance < least;
      nearest = is_nearest ? enemy.integer(ally) : nearest;
      least = is_nearest ? squared_distance : least;
    });
    const auto fresh = picks_targets_ ? pick_within(enemy, battle, battle.range_of) : nearest;
    return kept != kNone ? kept : fresh;
  }

  bool picks_targets_, shoots_;
  Field<int> target_;
  Field<Vec2> goal_;
  Field<float> pick_;  // the next step's draw, made ahead so that a trace can set it
};

}  // namespace shoal::smax
