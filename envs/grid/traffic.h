// Decides which robots move, when each aims at a neighbouring cell or stands. Lines move up together, rings of three or
// more turn, and of several lines into one cell the longest goes.
#pragma once

#include "cells.h"

namespace shoal::grid {

class Traffic {
 public:
  Traffic(Setup& setup, int robots)
      : robots_(robots),
        cell_(setup.per_agent<int>("cell", kScratch)),
        aim_(setup.per_agent<int>("aim", kScratch)),
        ahead_(setup.per_agent<int>("ahead", kScratch)),
        minus_line_(setup.per_agent<int>("minus_line", kScratch)),
        yields_(setup.per_agent<int>("yields", kScratch)) {}

  /// A robot that stands aims at its own cell.
  SHOAL_FN void aim(auto& robot, auto cell, auto target) const {
    robot.set(cell_, cell);
    robot.set(aim_, target);
    robot.set(minus_line_, 0);
  }

  /// Call it once all have aimed.
  SHOAL_FN void resolve(auto& world) const {
    world.each_agent([&](auto& robot) {
      auto ahead = robot.integer(kNobody);
      for (int other = 0; other < robots_; ++other)
        ahead = robot.get(cell_, other) == robot.get(aim_) ? robot.integer(other) : ahead;
      robot.set(ahead_, ahead);
    });
    world.each_agent([&](auto& robot) {
      follow(robot, [&](auto other, int distance, auto is_reached) {
        robot.lower(minus_line_, other, is_reached ? robot.integer(-distance) : robot.integer(0));
      });
    });
    world.each_agent([&](auto& robot) {
      auto yields = robot.integer(0);
      for (int other = 0; other < robots_; ++other) {
        const auto is_first = robot.get(minus_line_, other) < robot.get(minus_line_) + (other < robot.id() ? 1 : 0);
        yields = robot.get(aim_, other) == robot.get(aim_) && is_first ? robot.integer(1) : yields;
      }
      robot.set(yields_, yields);
    });
  }

  /// In a phase after `resolve`.
  SHOAL_FN auto moves(const auto& robot) const {
    auto is_held = robot.get(yields_) != 0;
    auto ring = robot.integer(0);  // the size of the ring that the robot is in
    const auto last = follow(robot, [&](auto other, int distance, auto is_reached) {
      is_held = is_held || (is_reached && robot.get(yields_, other) != 0);
      ring = is_reached && other == robot.id() ? robot.integer(distance) : ring;
    });
    return ring > 2 || (robot.get(ahead_, last) == kNobody && !is_held);
  }

 private:
  static constexpr int kNobody = -1;

  /// Calls `visit(other, distance, is_reached)` along the robots ahead of this one, and returns the last of them. It
  /// stops at an empty cell, at a robot that stands, and back at this robot.
  SHOAL_FN auto follow(const auto& robot, const auto& visit) const {
    auto last = robot.integer(robot.id());
    auto goes_on = last != kNobody;
    for (int distance = 1; distance <= robots_; ++distance) {
      const auto next = robot.get(ahead_, last);
      goes_on = goes_on && next != kNobody && next != last;
      if (!any(goes_on)) break;
      last = goes_on ? next : last;
      visit(last, distance, goes_on);
      goes_on = goes_on && last != robot.id();
    }
    return last;
  }

  int robots_;
  Field<int> cell_, aim_;
  Field<int> ahead_;       // the robot in the cell aimed at
  Field<int> minus_line_;  // minus the length of the longest line behind the robot
  Field<int> yields_;      // whether another robot has a better claim to the cell
};

}  // namespace shoal::grid
