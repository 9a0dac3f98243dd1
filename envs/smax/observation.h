// What the agents see, which actions they may take, and the global state.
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
    if (id >= battle.agents) return;
    const auto is_alive = battle.is_alive(unit, id);
    unit.set(sight_, is_alive ? battle.trait(unit, battle.sight_of, id) : unit.real(0));
    unit.set(battle.range, is_alive ? battle.trait(unit, battle.range_of, id) : unit.real(0));
  }

  /// `index` counts the units other than the agent itself. An enemy counts from the last, so its own team comes first.
  SHOAL_FN void observe_other(auto& agent, const Battle& battle, int index) const {
    const bool is_ally = agent.id() < battle.allies;
    const int own_place = is_ally ? agent.id() : battle.units - 1 - agent.id();
    const int place = index < own_place ? index : index + 1, team = is_ally ? battle.allies : battle.enemies();
    const int other = is_ally ? place : battle.units - 1 - place;
    const bool is_enemy = place >= team;
    const auto offset = agent.get(battle.position, other) - agent.get(battle.position);
    const auto is_alive = battle.is_alive(agent, other);
    const auto is_seen = is_alive && is_within(offset, agent.get(sight_));
    const auto show = [&](auto value) { agent.observe(is_seen ? value : agent.real(0)); };
    if (is_enemy) agent.allow(kFirstAttack + place - team, is_alive && is_within(offset, agent.get(battle.range)));

    const auto per_sight = 1.f / agent.get(sight_);
    const auto action = is_enemy && !shows_enemy_actions_ ? agent.integer(kStop) : agent.get(battle.last_action, other);
    const float per_action = 1 / to_float(kStop + (is_enemy ? team : battle.units - team));
    show(agent.get(health_share_, other));
    show(offset.x * per_sight);
    show(offset.y * per_sight);
    show(direction_of(action).x);
    show(direction_of(action).y);
    show(action >= kFirstAttack ? to_float(action) * per_action : agent.real(0));
    show(agent.get(cooldown_share_, other));
    one_hot(agent, is_seen, agent.get(battle.type, other), [&](auto value) { agent.observe(value); });
  }

  SHOAL_FN void observe_self(auto& agent, const Battle& battle) const {
    const auto is_alive = battle.is_alive(agent, agent.id());
    const auto show = [&](auto value) { agent.observe(is_alive ? value : agent.real(0)); };
    show(agent.get(health_share_));
    show(agent.get(battle.position).x / battle.size.x);
    show(agent.get(battle.position).y / battle.size.y);
    show(agent.get(cooldown_share_));
    one_hot(agent, is_alive, agent.get(battle.type), [&](auto value) { agent.observe(value); });
    for (int move = kNorth; move <= kWest; ++move) agent.allow(move, is_alive);
    for (int unit = agent.id(); unit < battle.units; unit += battle.agents) add_to_global_state(agent, battle, unit);
  }

 private:
  /// Calls `write` with each value of a type's one-hot vector, which is all 0 unless `is_shown`.
  SHOAL_FN static void one_hot(const auto& agent, auto is_shown, auto type, const auto& write) {
    const auto shown = is_shown ? type : agent.integer(-1);
    SHOAL_UNROLL
    for (int each = 0; each < kTypeCount; ++each) write(shown == each ? agent.real(1) : agent.real(0));
  }

  SHOAL_FN void add_to_global_state(auto& agent, const Battle& battle, int unit) const {
    const auto is_alive = battle.is_alive(agent, unit);
    int next = unit * kOwnValues;
    const auto write = [&](auto value) { agent.set_global_state(next++, is_alive ? value : agent.real(0)); };
    write(agent.get(health_share_, unit));
    write(agent.get(battle.position, unit).x);
    write(agent.get(battle.position, unit).y);
    write(agent.get(battle.cooldown, unit));
    one_hot(agent, is_alive, agent.get(battle.type, unit), write);
    agent.set_global_state(kOwnValues * battle.units + unit, unit < battle.allies ? 0.f : 1.f);
    agent.set_global_state((kOwnValues + 1) * battle.units + unit, to_float(agent.get(battle.type, unit)));
  }

  bool shows_enemy_actions_;
  Field<float> sight_;  // 0 for a dead agent
  Field<float> health_share_, cooldown_share_;
};

}  // namespace shoal::smax
