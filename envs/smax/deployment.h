// Where the units start, and as which types.
#pragma once

#include "battle.h"

namespace shoal::smax {

class Deployment {
 public:
  Deployment(Setup& setup, const Scenario& scenario)
      : is_random_(scenario.is_random),
        types_(setup.table(scenario.types)),
        layout_(setup.per_env<int>("layout", kScratch)),
        anchors_(setup.per_entity<float>("anchors", is_random_ ? kCorners : 0, kScratch)) {}

  SHOAL_FN void deploy(auto& world, const Battle& battle) const {
    if (is_random_) {
      world.once([&](auto& env) {
        env.set(layout_, env.uniform_int(kLayouts));
        for (int corner = 0; corner < kCorners; ++corner) env.set(anchors_, corner, env.uniform(0, 1));
      });
      world.each(battle.allies, [&](auto& pair) { spawn_pair(pair, battle); });
    } else {
      world.each(battle.units, [&](auto& unit) {
        const Vec2 camp{battle.size.x * (unit.id() < battle.allies ? 0.25f : 0.75f), battle.size.y / 2};
        battle.spawn(unit, unit.id(), unit.get(types_, unit.id()), scattered(unit, camp));
      });
    }
    world.each(battle.units, [&](auto& unit) { battle.push(unit); });
  }

 private:
  static constexpr int kCorners = 4;
  // Equally likely. In the other two layouts, the sides mirror each other.
  static constexpr int kAlliesSurrounded = 0, kEnemiesSurrounded = 1, kLayouts = 4;

  SHOAL_FN static auto scattered(auto& entity, auto centre) {
    return Vector2{centre.x + entity.uniform(-2, 2), centre.y + entity.uniform(-2, 2)};
  }

  /// Ally k and enemy k, which have the same type.
  SHOAL_FN void spawn_pair(auto& pair, const Battle& battle) const {
    const Vec2 middle = battle.size * 0.5f;
    const auto type = pair.uniform_int(kTypeCount);
    const Vector2 left{pair.uniform(0, middle.x), pair.uniform(0, battle.size.y)};
    const Vector2 right{battle.size.x - left.x, left.y};

    const auto corner = pair.uniform_int(kCorners);
    const auto way_out = pair.get(anchors_, corner);
    const Vector2 anchor{middle.x * (1.f + ((corner & 1) != 0 ? way_out : -way_out)),
                         middle.y * (1.f + ((corner & 2) != 0 ? way_out : -way_out))};
    const auto outside = scattered(pair, anchor);
    const auto inside = scattered(pair, middle);

    const auto place = [&](int surrounded, int surrounding, auto mirrored) {
      return select(pair.get(layout_) == surrounded, inside,
                    select(pair.get(layout_) == surrounding, outside, mirrored));
    };
    battle.spawn(pair, pair.id(), type, place(kAlliesSurrounded, kEnemiesSurrounded, left));
    battle.spawn(pair, battle.allies + pair.id(), type, place(kEnemiesSurrounded, kAlliesSurrounded, right));
  }

  bool is_random_;
  Table<int> types_;
  Variable<int> layout_;
  Field<float> anchors_;  // by corner: how far the surrounding units gather along the line to it from the centre
};

}  // namespace shoal::smax
