// What the games on a grid share. `Int` is an int, or lanes of them.
#pragma once

#include <shoal/environment.h>

namespace shoal::grid {

template <class Int>
SHOAL_FN Int one_if(auto condition) {
  return condition ? Int{} + 1 : Int{};
}

/// A uniform draw from the values in [0, count) that are none of the different values `used(0)` to `used(taken - 1)`.
SHOAL_FN auto draw_unused(auto& entity, int count, int taken, const auto& used) {
  const auto rank = entity.uniform_int(count - taken);
  auto value = rank;
  while (true) {
    auto next = rank;
    for (int index = 0; index < taken; ++index) next = used(index) <= value ? next + 1 : next;
    if (!any(next != value)) return value;
    value = next;
  }
}

/// `cell / columns` for grids of up to 2^22 cells, without the integer division that lanes lack.
SHOAL_FN auto row_of(auto cell, int columns) { return to_int((to_float(cell) + 0.5f) / to_float(columns)); }

/// The middle of a cell in a drawing, whose y points up.
inline Vec2 centre_of(int row, int column) { return {to_float(column), -to_float(row)}; }

inline void draw_cell(Canvas& canvas, Vec2 centre, float side, Colour colour) {
  canvas.rectangle(centre - Vec2{side, side} * 0.5f, centre + Vec2{side, side} * 0.5f, colour);
}

/// The floor, with a line between each two rows and columns.
inline void draw_grid(Canvas& canvas, int rows, int columns) {
  const Vec2 corner{-0.5f, 0.5f}, down{0, -to_float(rows)}, across{to_float(columns), 0};
  canvas.rectangle(corner, corner + down + across, colours::kWhite.faded(0.05f));
  for (int row = 1; row < rows; ++row)
    canvas.line(corner + centre_of(row, 0), corner + centre_of(row, columns), 0.03f, colours::kGrey.faded(0.25f));
  for (int column = 1; column < columns; ++column)
    canvas.line(corner + centre_of(0, column), corner + centre_of(rows, column), 0.03f, colours::kGrey.faded(0.25f));
}

}  // namespace shoal::grid
