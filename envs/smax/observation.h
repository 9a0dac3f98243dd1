// What the allies see, which actions they may take, and the global state.
#pragma once

#include "battle.h"

namespace shoal::smax {

class Observation {
 public:
  static constexpr int kOtherValues = 7 + kTypeCount, kOwnValues = 4 + kTypeCount;

  static int size(int units) { return (units - 1) * kOtherValues + kOwnValues; }

  Observation(Setup& setup, const Battle& battle)
      : shows_enemy_actions_(setup.flag("see_enemy_actions", true, "Whether allies see the enemies' last actions.")),
        sight_(setup.per_agent<float>("sight", kScratch)),
        health_share_(setup.per_entity<float>("health_share", battle.units, kScratch)),
        cooldown_share_(setup.per_entity<float>("cooldown_share", battle.units, kScratch)) {
    setup.observed_entities(battle.units - 1, kOtherValues);
    setup.global_state((kOwnValues + 2) * battle.units);
  }

  /// A phase over the units, for what several allies would otherwise each work out.
  SHOAL_FN void prepare(auto& unit, const Battle& battle) const {
    const int id = unit.id();
    unit.set(health_share_, unit.get(battle.health) / battle.trait(unit, battle.full_health_of, id));
    unit.set(cooldown_share_,
             shoal::clamp(unit.get(battle.cooldown) / battle.trait(unit, battle.reload_of, id), 0.f, 1.f));
    if (id >= battle.allies) return;
    const auto is_alive = battle.is_alive(unit, id);
    unit.set(sight_, is_alive ? battle.trait(unit, battle.sight_of, id) : unit.real(0));
    unit.set(battle.range, is_alive ? battle.trait(unit, battle.range_of, id) : unit.real(0));
  }

  /// `index` counts the units other than the ally itself.
  SHOAL_FN void observe_other(auto& ally, const Battle& battle, int index) const {
    const int other = index < ally.id() ? index : index + 1;
    const bool is_enemy = other >= battle.allies;
    const auto offset = ally.get(battle.position, other) - ally.get(battle.position);
    const auto is_alive = battle.is_alive(ally, other);
    const auto is_seen = is_alive && is_within(offset, ally.get(sight_));
    const auto show = [&](auto value) { ally.observe(is_seen ? value : ally.real(0)); };
    if (is_enemy)
      ally.allow(kFirstAttack + other - battle.allies, is_alive && is_within(offset, ally.get(battle.range)));

    const auto per_sight = 1.f / ally.get(sight_);
    const auto action = is_enemy && !shows_enemy_actions_ ? ally.integer(kStop) : ally.get(battle.last_action, other);
    const float per_action = 1 / to_float(kStop + (is_enemy ? battle.allies : battle.enemies()));
    show(ally.get(health_share_, other));
    show(offset.x * per_sight);
    show(offset.y * per_sight);
    show(direction_of(action).x);
    show(direction_of(action).y);
    show(action >= kFirstAttack ? to_float(action) * per_action : ally.real(0));
    show(ally.get(cooldown_share_, other));
    one_hot(ally, is_seen, ally.get(battle.type, other), [&](auto value) { ally.observe(value); });
  }

  SHOAL_FN void observe_self(auto& ally, const Battle& battle) const {
    const auto is_alive = battle.is_alive(ally, ally.id());
    const auto show = [&](auto value) { ally.observe(is_alive ? value : ally.real(0)); };
    show(ally.get(health_share_));
    show(ally.get(battle.position).x / battle.size.x);
    show(ally.get(battle.position).y / battle.size.y);
    show(ally.get(cooldown_share_));
    one_hot(ally, is_alive, ally.get(battle.type), [&](auto value) { ally.observe(value); });
    for (int move = kNorth; move <= kWest; ++move) ally.allow(move, is_alive);
    for (int unit = ally.id(); unit < battle.units; unit += battle.allies) add_to_global_state(ally, battle, unit);
  }

 private:
  /// Calls `write` with each value of a type's one-hot vector, which is all 0 unless `is_shown`.
  SHOAL_FN static void one_hot(const auto& ally, auto is_shown, auto type, const auto& write) {
    const auto shown = is_shown ? type : ally.integer(-1);
    SHOAL_UNROLL
    for (int each = 0; each < kTypeCount; ++each) write(shown == each ? ally.real(1) : ally.real(0));
  }

  SHOAL_FN void add_to_global_state(auto& ally, const Battle& battle, int unit) const {
    const auto is_alive = battle.is_alive(ally, unit);
    int next = unit * kOwnValues;
    const auto write = [&](auto value) { ally.set_global_state(next++, is_alive ? value : ally.real(0)); };
    write(ally.get(health_share_, unit));
    write(ally.get(battle.position, unit).x);
    write(ally.get(battle.position, unit).y);
    write(ally.get(battle.cooldown, unit));
    one_hot(ally, is_alive, ally.get(battle.type, unit), write);
    ally.set_global_state(kOwnValues * battle.units + unit, unit < battle.allies ? 0.f : 1.f);
    ally.set_global_state((kOwnValues + 1) * battle.units + unit, to_float(ally.get(battle.type, unit)));
  }

  bool shows_enemy_actions_;
  Field<float> sight_;  // 0 for a dead ally
  Field<float> health_share_, cooldown_share_;
};

}  // namespace shoal::smax
