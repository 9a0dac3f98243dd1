// Schedules and ranges for an environment's parameters. An environment is constructed once for each of a fixed set of
// values, so it needs no code of its own for this. detail::Variants says how an episode picks among them.
#pragma once

#include <map>

#include "engine/config/section.h"

namespace shoal::engine {

using ParameterValues = std::map<std::string, double>;

class Variation {
 public:
  /// `budget` is the env steps that 100% stands for, or 0 where only the final values are wanted.
  explicit Variation(std::int64_t budget) : budget_(budget) {}

  /// Empty for a plain number. Otherwise the last value of the key's schedule, or the middle of its range.
  std::optional<double> read(Section& section, const std::string& name, Range<double> allowed, bool is_integer);

  /// The names of the parameters that vary.
  std::vector<std::string> names() const;
  /// The values of each variant, as [level][draw].
  std::vector<ParameterValues> variants() const;
  int draws() const;
  /// From env steps to the level, once rounded down.
  Schedule levels() const;

 private:
  struct Parameter {
    double rounded(double value) const { return is_integer ? std::round(value) : value; }
    /// For a quantile in (0, 1).
    double drawn(double quantile) const;

    std::string name;
    bool is_integer;
    Schedule schedule = {};  // without points for a range
    Range<double> range = {};
    bool is_logarithmic = false;
  };

  static void read_range(Section& keys, Range<double> allowed, Parameter& parameter);
  /// The start of training, and the distinct times of all schedules' points, ascending.
  std::vector<Schedule::Point> corners() const;
  bool has(bool schedules) const;
  int most_levels() const;

  std::int64_t budget_;
  std::vector<Parameter> parameters_;
};

}  // namespace shoal::engine
