// Overcooked's layouts: the standard ones, and maps from a config.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "cells.h"

namespace shoal::grid {

struct Kitchen {
  static constexpr int kCooks = 2;
  static constexpr int kLongestSide = 100;

  /// In the order of their letters. A pot's tile is kPot plus the pot's index.
  enum Tile { kFloor, kCounter, kOnions, kPlates, kWindow, kPot };
  static constexpr std::string_view kLetters = ".#ODSP";

  explicit Kitchen(Setup& setup) {
    const std::vector<std::string> rows = read_rows(setup);
    height = static_cast<int>(rows.size());
    width = static_cast<int>(rows.front().size());
    std::vector<int> all_tiles;
    for (int row = 0, pot_count = 0; row < height; ++row) {
      for (int column = 0; column < shoal::max(width, static_cast<int>(rows[row].size())); ++column) {
        const int tile = read_tile(setup, rows[row], row, column);
        all_tiles.push_back(tile == kPot ? kPot + pot_count++ : tile);
      }
    }
    for (int cook = 0; cook < kCooks; ++cook)
      setup.require(start[cook] >= 0, "layout",
                    "has no start for a cook; write " + std::to_string(cook) + " on the floor");
    for (const Tile needed : {kOnions, kPlates, kWindow, kPot}) {
      setup.require(std::ranges::count(all_tiles, needed) > 0, "layout",
                    std::string("has no ") + kLetters[needed] + ", so no soup can be served; " + kLegend);
    }
    tiles = setup.table(all_tiles);
    const auto cells_of = [&](int first_tile, int last_tile) {
      std::vector<int> found;
      for (int cell = 0; cell < cells(); ++cell) {
        if (all_tiles[cell] >= first_tile && all_tiles[cell] <= last_tile) found.push_back(cell);
      }
      return setup.table(found);
    };
    floor = cells_of(kFloor, kFloor);
    counters = cells_of(kCounter, kCounter);
    stations = cells_of(kOnions, kWindow);
    pots = cells_of(kPot, kPot + cells());
  }

  SHOAL_FN int cells() const { return width * height; }

  int width = 0, height = 0;
  int start[kCooks] = {-1, -1};                // cells
  Table<int> tiles;                            // by cell
  Table<int> floor, counters, stations, pots;  // the cells of each kind; a station is a pile or a window

 private:
  static constexpr const char* kLegend =
      "write . for floor, 0 and 1 for the cooks, # for a counter, P for a pot, O for onions, D for plates and S for a "
      "window";

  struct Standard {
    const char* name;
    std::vector<std::string> rows;
  };

  static std::vector<std::string> read_rows(Setup& setup) {
    const std::array<Standard, 5> standards{{
        {"cramped_room", {"##P##", "O0.1O", "#...#", "#D#S#"}},
        {"asymm_advantages", {"#########", "O.#S#O#.S", "#...P...#", "#.0.P1..#", "###D#D###"}},
        {"coord_ring", {"###P#", "#.0.P", "D1#.#", "O...#", "#OS##"}},
        {"forced_coord", {"###P#", "O.#1P", "O0#.#", "D.#.#", "###S#"}},
        {"counter_circuit", {"###PP###", "#.0....#", "D.####.S", "#.....1#", "###OO###"}},
    }};
    std::string choices;
    for (const Standard& standard : standards) choices += standard.name + std::string(", ");
    choices += "or a map";
    std::vector<std::string> rows = setup.text_rows("layout", standards[0].name, choices + ".");
    for (const Standard& standard : standards) {
      if (rows == std::vector<std::string>{standard.name}) return standard.rows;
    }
    setup.require(rows.size() > 1, "layout",
                  "must be " + choices + " of several rows; write those below `layout: |`, or else # starts a comment");
    setup.require(rows.size() <= kLongestSide && rows.front().size() <= kLongestSide, "layout",
                  "may have up to " + std::to_string(kLongestSide) + " rows and columns");
    return rows;
  }

  /// Notes a cook's start as well.
  int read_tile(Setup& setup, const std::string& text, int row, int column) {
    const auto require = [&](bool holds, const std::string& fault, const std::string& cure) {
      if (holds) return;
      setup.require(
          false, "layout",
          fault + " in row " + std::to_string(row + 1) + ", column " + std::to_string(column + 1) + "; " + cure);
    };
    const char* same_length = "make all rows as long as the first";
    require(column < std::ssize(text), "lacks a cell", same_length);
    const char letter = text[column];
    const int cook = letter - '0';
    const bool is_cook = cook >= 0 && cook < kCooks;
    require(is_cook || kLetters.find(letter) != std::string_view::npos,
            letter == ' ' ? "has a space" : "has an unknown character", kLegend);
    require(column < width, "has a cell too many", same_length);
    if (!is_cook) return static_cast<int>(kLetters.find(letter));
    require(start[cook] < 0, std::string("has a second start for cook ") + letter, "keep one");
    start[cook] = row * width + column;
    return kFloor;
  }
};

}  // namespace shoal::grid
