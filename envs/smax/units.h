// The kinds of unit, and the armies of each scenario.
#pragma once

#include <shoal/environment.h>

#include <array>
#include <string_view>

namespace shoal::smax {

struct UnitType {
  float health;
  int damage;
  float range, sight, speed, radius, reload;
};

inline constexpr int kTypeCount = 6;
inline constexpr std::string_view kTypeLetters = "mMszZh";  // in a scenario's name, and in drawings
inline constexpr std::array<UnitType, kTypeCount> kUnitTypes{{
    {45, 9, 5, 9, 3.15f, 0.375f, 0.61f},      // marine
    {125, 10, 6, 10, 2.25f, 0.5625f, 1.07f},  // marauder
    {160, 13, 6, 10, 4.13f, 0.625f, 1.87f},   // stalker
    {150, 8, 2, 9, 3.15f, 0.5f, 0.86f},       // zealot
    {35, 5, 2, 8, 4.13f, 0.375f, 0.5f},       // zergling
    {80, 12, 5, 9, 3.15f, 0.625f, 0.59f},     // hydralisk
}};

/// One trait of every type, for phases to look up.
template <class T>
Table<T> trait_table(Setup& setup, T UnitType::*trait) {
  std::vector<T> values(kTypeCount);
  for (int type = 0; type < kTypeCount; ++type) values[type] = kUnitTypes[type].*trait;
  return setup.table(values);
}

struct Scenario {
  std::vector<int> types;  // of the allies, and then of the enemies
  int allies;
  bool is_random = false;  // SMACv2's scenarios draw the types and the layout for each episode
  bool has_script = true;  // for the enemies
};

/// The type of each unit in an army such as "2s3z".
inline std::vector<int> army_of(std::string_view name) {
  std::vector<int> types;
  int count = 0;
  for (const char symbol : name) {
    const std::size_t type = kTypeLetters.find(symbol);
    if (type != std::string_view::npos) types.insert(types.end(), count, static_cast<int>(type));
    count = type != std::string_view::npos ? 0 : 10 * count + (symbol - '0');
  }
  return types;
}

inline Scenario read_scenario(Setup& setup) {
  const std::vector<std::string> names{"5m",
                                       "3m",
                                       "8m",
                                       "25m",
                                       "2s3z",
                                       "3s5z",
                                       "5m_vs_6m",
                                       "10m_vs_11m",
                                       "27m_vs_30m",
                                       "3s_vs_5z",
                                       "6h_vs_8z",
                                       "3s5z_vs_3s6z",
                                       "smacv2_5_units",
                                       "smacv2_10_units",
                                       "smacv2_20_units"};
  const std::string& name = names[setup.choice("scenario", 0, names, "The allies, and after _vs_ the enemies.")];
  if (const std::string random = "smacv2_"; name.starts_with(random)) {
    const int allies = std::stoi(name.substr(random.size()));
    return {.types = std::vector<int>(allies + allies), .allies = allies, .is_random = true};
  }
  const std::string versus = "_vs_";
  const std::size_t split = name.find(versus);
  std::vector<int> types = army_of(name.substr(0, split));
  const auto allies = static_cast<int>(types.size());
  for (const int type : army_of(split != std::string::npos ? name.substr(split + versus.size()) : name))
    types.push_back(type);
  return {.types = types, .allies = allies};
}

}  // namespace shoal::smax
