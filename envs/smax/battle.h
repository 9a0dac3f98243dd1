// The units of both sides, and how they fight, move and push each other. The allies have the first ids.
#pragma once

#include "units.h"

namespace shoal::smax {

/// Action kFirstAttack + k is an ally's attack on enemy k, or an enemy's on the kth ally from the end.
inline constexpr int kNorth = 0, kEast = 1, kSouth = 2, kWest = 3, kStop = 4, kFirstAttack = 5;

/// A unit vector for a move, and zero for any other action.
template <class Int>
SHOAL_FN auto direction_of(Int action) {
  const auto sign = [&](int forwards, int backwards) {
    return to_float(action == forwards ? Int{} + 1 : action == backwards ? Int{} - 1 : Int{});
  };
  return Vector2{sign(kEast, kWest), sign(kNorth, kSouth)};
}

/// The move that gains the most along `offset`, and the first of them on a tie.
SHOAL_FN auto move_along(const auto& unit, auto offset) {
  const auto most = shoal::max(shoal::abs(offset.x), shoal::abs(offset.y));
  return offset.y == most    ? unit.integer(kNorth)
         : offset.x == most  ? unit.integer(kEast)
         : -offset.y == most ? unit.integer(kSouth)
                             : unit.integer(kWest);
}

SHOAL_FN auto is_within(auto offset, auto distance) { return dot(offset, offset) < distance * distance; }

/// Its functions that take a `unit` are phases over all units.
struct Battle {
  static constexpr float kNoBody = -1e3f;  // the radius of a dead unit, which then overlaps with none

  Battle(Setup& setup, const Scenario& scenario)
      : allies(scenario.allies),
        units(static_cast<int>(scenario.types.size())),
        agents(scenario.has_script ? allies : units),
        size{setup.real("map_width", 32, {1, 1e4f}, "The map's extent along x."),
             setup.real("map_height", 32, {1, 1e4f}, "The map's extent along y.")},
        ticks(setup.integer("world_steps_per_env_step", 8, {1, 1000}, "The ticks for which an action is held.")),
        tick_time(setup.real("time_per_step", 1.f / 16, {1e-4f, 10}, "The length of a tick.")),
        walls_kill(setup.flag("walls_cause_death", true, "Whether a unit dies at the map's edge.")),
        full_health_of(trait_table(setup, &UnitType::health)),
        range_of(trait_table(setup, &UnitType::range)),
        sight_of(trait_table(setup, &UnitType::sight)),
        speed_of(trait_table(setup, &UnitType::speed)),
        radius_of(trait_table(setup, &UnitType::radius)),
        reload_of(trait_table(setup, &UnitType::reload)),
        damage_of(trait_table(setup, &UnitType::damage)),
        position(setup.per_entity<Vec2>("position", units)),
        health(setup.per_entity<float>("health", units)),
        cooldown(setup.per_entity<float>("cooldown", units)),
        type(setup.per_entity<int>("unit_type", units)),
        last_action(setup.per_entity<int>("last_action", units)),
        jitter(setup.per_entity<float>("jitter", units)),
        velocity(setup.per_entity<Vec2>("velocity", units, kScratch)),
        victim(setup.per_entity<int>("victim", units, kScratch)),
        range(setup.per_entity<float>("range", units, kScratch)),
        damage_taken(setup.per_entity<int>("damage_taken", units, kScratch)),
        unpushed(setup.per_entity<Vec2>("unpushed", units, kScratch)),
        radius(setup.per_entity<float>("radius", units, kScratch)) {}

  SHOAL_FN bool has_script() const { return agents < units; }
  SHOAL_FN int enemies() const { return units - allies; }
  SHOAL_FN auto is_alive(const auto& entity, auto id) const { return entity.get(health, id) > 0.f; }
  SHOAL_FN auto trait(const auto& entity, auto table, int id) const { return entity.get(table, entity.get(type, id)); }
  /// The unit that an attack by unit `id` aims at.
  SHOAL_FN auto victim_of(int id, auto attack) const {
    return id < allies ? allies + (attack - kFirstAttack) : allies - 1 - (attack - kFirstAttack);
  }

  /// Readies a new unit. The phase `push` must follow.
  SHOAL_FN void spawn(auto& entity, int id, auto its_type, auto place) const {
    entity.set(type, id, its_type);
    entity.set(health, id, entity.get(full_health_of, its_type));
    entity.set(cooldown, id, 0.f);
    entity.set(last_action, id, kStop);
    entity.set(jitter, id, draw_jitter(entity));
    entity.set(unpushed, id, place);
    entity.set(radius, id, entity.get(radius_of, its_type));
  }

  /// Sets what a unit does in each tick of this step.
  SHOAL_FN void order(auto& entity, int id, auto chosen) const {
    const auto action = is_alive(entity, id) ? chosen : entity.integer(kStop);
    const auto attacks = action >= kFirstAttack;
    entity.set(last_action, id, action);
    entity.set(velocity, id, direction_of(action) * trait(entity, speed_of, id));
    entity.set(victim, id, attacks ? victim_of(id, action) : entity.integer(id));
    entity.set(range, id, attacks ? trait(entity, range_of, id) : entity.real(0));
    entity.set(radius, id, trait(entity, radius_of, id));
    entity.set(damage_taken, id, 0);
  }

  SHOAL_FN void fire(auto& unit) const {
    const auto waiting = unit.get(cooldown);
    const auto is_ready = waiting <= 0.f && unit.get(range) > 0.f && is_alive(unit, unit.id());
    unit.set(cooldown, waiting - tick_time);
    if (!any(is_ready)) return;
    const auto target = unit.get(victim);
    const auto fires = is_ready && is_alive(unit, target) &&
                       is_within(unit.get(position, target) - unit.get(position), unit.get(range));
    if (!any(fires)) return;
    unit.add(damage_taken, target, fires ? trait(unit, damage_of, unit.id()) : unit.integer(0));
    unit.set(cooldown, fires ? trait(unit, reload_of, unit.id()) + unit.get(jitter) : unit.get(cooldown));
    const auto next_jitter = draw_jitter(unit);
    unit.set(jitter, fires ? next_jitter : unit.get(jitter));
  }

  /// A unit that dies in this tick still makes its move.
  SHOAL_FN void move_and_take_damage(auto& unit) const {
    const auto free = unit.get(position) + unit.get(velocity) * tick_time;
    const auto place =
        select(is_alive(unit, unit.id()), Vector2{shoal::clamp(free.x, 0.f, size.x), shoal::clamp(free.y, 0.f, size.y)},
               unit.get(position));
    auto left = shoal::max(unit.get(health) - to_float(unit.get(damage_taken)), 0.f);
    if (walls_kill)
      left = place.x <= 0.f || place.x >= size.x || place.y <= 0.f || place.y >= size.y ? unit.real(0) : left;
    unit.set(unpushed, place);
    unit.set(health, left);
    unit.set(damage_taken, 0);
    unit.set(radius, left > 0.f ? unit.get(radius) : unit.real(kNoBody));
  }

  /// Each of two living units that overlap gives way by half of the overlap.
  SHOAL_FN void push(auto& unit) const {
    const auto here = unit.get(unpushed);
    const auto own_radius = unit.get(radius);
    Vector2 shift{unit.real(0), unit.real(0)};
    for (int other = 0; other < units; ++other) {
      const auto apart = here - unit.get(unpushed, other);
      const auto contact = shoal::max(own_radius + unit.get(radius, other), 0.f);
      const auto overlaps = is_within(apart, contact);
      if (other == unit.id() || !any(overlaps)) continue;
      const auto excess = shoal::max(contact / (length(apart) + 1e-6f) - 1.f, 0.f);
      shift += apart * (overlaps ? 0.5f * excess : unit.real(0));
    }
    unit.set(position, here + shift);
  }

  SHOAL_FN auto draw_jitter(auto& entity) const { return entity.uniform(-tick_time, 2 * tick_time); }

  int allies, units;
  int agents;  // the first units
  Vec2 size;
  int ticks;
  float tick_time;
  bool walls_kill;
  Table<float> full_health_of, range_of, sight_of, speed_of, radius_of, reload_of;  // by type
  Table<int> damage_of;

  Field<Vec2> position;
  Field<float> health, cooldown;
  Field<int> type, last_action;
  Field<float> jitter;  // added to the reload after the unit's next shot; drawn ahead, so that a trace can set it

  // Scratch.
  Field<Vec2> velocity;
  Field<int> victim;
  Field<float> range;  // in a step, 0 unless the unit attacks; while observing, 0 for a dead agent
  Field<int> damage_taken;
  Field<Vec2> unpushed;
  Field<float> radius;
};

}  // namespace shoal::smax
