// A baseline for the agents of either side.
#pragma once

#include "battle.h"

namespace shoal::smax {

/// A unit's action: an attack on the weakest opponent in range, or else a move towards the nearest.
SHOAL_FN auto focus_fire(const auto& unit, const Battle& battle) {
  const int id = unit.id();
  const auto range = battle.trait(unit, battle.range_of, id);
  auto attack = unit.integer(kStop);
  auto least_health = unit.real(kInfinity), least_distance = unit.real(kInfinity);
  Vector2 nearest{unit.real(0), unit.real(0)};
  const int end = kFirstAttack + (id < battle.allies ? battle.enemies() : battle.allies);
  for (int action = kFirstAttack; action < end; ++action) {
    const int other = battle.victim_of(id, action);
    const auto offset = unit.get(battle.position, other) - unit.get(battle.position);
    const auto health = unit.get(battle.health, other);
    const auto is_weakest = health > 0.f && health < least_health && is_within(offset, range);
    const auto is_nearest = health > 0.f && dot(offset, offset) < least_distance;
    attack = is_weakest ? unit.integer(action) : attack;
    least_health = is_weakest ? health : least_health;
    least_distance = is_nearest ? dot(offset, offset) : least_distance;
    nearest = select(is_nearest, offset, nearest);
  }
  const auto action = attack != kStop ? attack : move_along(unit, nearest);
  return battle.is_alive(unit, id) ? action : unit.integer(kStop);
}

}  // namespace shoal::smax
