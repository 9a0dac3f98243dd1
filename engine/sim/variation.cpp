#include "engine/sim/variation.h"

#include <fmt/format.h>

#include "engine/base/hash.h"
#include "kernels/nn/shuffle.h"

namespace shoal::engine {
namespace {

// How many levels or draws there are: alone, and where each level has each draw.
constexpr int kValuesAlone = 256, kValuesCrossed = 64;

}  // namespace

double Variation::Parameter::drawn(double quantile) const {
  if (is_integer) return range.low + std::floor(quantile * (range.high - range.low + 1));
  return is_logarithmic ? range.low * std::pow(range.high / range.low, quantile)
                        : std::lerp(range.low, range.high, quantile);
}

void Variation::read_range(Section& keys, Range<double> allowed, Parameter& parameter) {
  const char* key = parameter.is_integer ? "integers" : keys.has("log_uniform") ? "log_uniform" : "uniform";
  for (const std::string& other : keys.keys()) {
    keys.require(other == key, other,
                 parameter.is_integer
                     ? "is no range of whole numbers; write {integers: [LOW, HIGH]}"
                     : "is no range; write either {uniform: [LOW, HIGH]} or {log_uniform: [LOW, HIGH]}");
  }
  std::vector<double> ends;
  if (parameter.is_integer) {
    for (const int end : keys.integers(key, {}, {static_cast<int>(allowed.low), static_cast<int>(allowed.high)}))
      ends.push_back(end);
  } else {
    for (const float end : keys.reals(key, 2, {static_cast<float>(allowed.low), static_cast<float>(allowed.high)}))
      ends.push_back(end);
  }
  keys.require(ends.size() == 2 && ends[0] <= ends[1], key, "must be [LOW, HIGH], with the lower end first");
  parameter.range = {ends[0], ends[1]};
  parameter.is_logarithmic = keys.has("log_uniform");
  keys.require(!parameter.is_logarithmic || ends[0] > 0, key, "must be above 0; use `uniform` for such a range");
}

std::optional<double> Variation::read(Section& section, const std::string& name, Range<double> allowed,
                                      bool is_integer) {
  const Value* given = section.find(name);
  if (given == nullptr || given->is_scalar()) return {};
  Parameter& parameter = parameters_.emplace_back(Parameter{name, is_integer});
  section.declare(name, "");  // so that a resume may not change it
  if (given->kind == Value::Kind::kMap) {
    section.section(name, [&](Section& keys) { read_range(keys, allowed, parameter); });
  } else {
    if (given->items.size() == 2 && given->items[0].is_scalar() && given->items[1].is_scalar()) {
      section.refuse(name,
                     fmt::format("must be a number, a range such as {{{}: [{}, {}]}}, or [env steps, value] points",
                                 is_integer ? "integers" : "uniform", given->items[0].text, given->items[1].text));
    }
    parameter.schedule =
        section.schedule(name, 0.f, {static_cast<float>(allowed.low), static_cast<float>(allowed.high)}, budget_);
    for (const Schedule::Point& point : parameter.schedule.points)
      section.require(parameter.rounded(point.value) == point.value, name, "must have whole numbers as its values");
  }
  section.require(std::ssize(corners()) <= most_levels(), name,
                  fmt::format("brings the environment's schedules to more than {} points", most_levels()));
  return parameter.schedule.points.empty() ? parameter.drawn(0.5) : parameter.schedule.points.back().value;
}

std::vector<std::string> Variation::names() const {
  std::vector<std::string> names;
  names.reserve(parameters_.size());
  for (const Parameter& parameter : parameters_) names.push_back(parameter.name);
  return names;
}

bool Variation::has(bool schedules) const {
  return std::ranges::any_of(parameters_,
                             [&](const Parameter& each) { return each.schedule.points.empty() != schedules; });
}

int Variation::draws() const {
  return !has(/*schedules=*/false) ? 1 : has(/*schedules=*/true) ? kValuesCrossed : kValuesAlone;
}

int Variation::most_levels() const { return has(/*schedules=*/false) ? kValuesCrossed : kValuesAlone; }

std::vector<Schedule::Point> Variation::corners() const {
  std::map<std::int64_t, Schedule::Point> by_time{{0, {0, 0}}};
  for (const Parameter& parameter : parameters_) {
    for (const Schedule::Point& point : parameter.schedule.points) by_time.try_emplace(point.time(budget_), point);
  }
  std::vector<Schedule::Point> corners;
  corners.reserve(by_time.size());
  for (const auto& [time, point] : by_time) corners.push_back(point);
  return corners;
}

Schedule Variation::levels() const {
  Schedule levels{corners()};
  const int spans = static_cast<int>(levels.points.size()) - 1, each = (most_levels() - 1) / std::max(spans, 1);
  for (int corner = 0; corner <= spans; ++corner) levels.points[corner].value = corner * each;
  return levels;
}

std::vector<ParameterValues> Variation::variants() const {
  const std::vector<Schedule::Point> corners = levels().points;
  std::vector<std::int64_t> times;  // by level
  for (std::size_t corner = 0; corner + 1 < corners.size(); ++corner) {
    const auto parts = static_cast<int>(corners[corner + 1].value - corners[corner].value);
    const std::int64_t begin = corners[corner].time(budget_), span = corners[corner + 1].time(budget_) - begin;
    for (int part = 0; part < parts; ++part)
      times.push_back(begin + kernels::divide_up<std::int64_t>(span * part, parts));
  }
  times.push_back(corners.back().time(budget_));

  // The draws are a Latin hypercube: each range has evenly spaced quantiles, in an order of its own.
  const int count = draws();
  std::vector<ParameterValues> variants(times.size() * count);
  for (const Parameter& parameter : parameters_) {
    const kernels::Permutation order(count, {hash_bytes(parameter.name), kernels::Purpose::kSetup, 0, 0, 0, 0});
    for (int index = 0; index < std::ssize(variants); ++index) {
      variants[index][parameter.name] = parameter.schedule.points.empty()
                                            ? parameter.drawn((order(index % count) + 0.5) / count)
                                            : parameter.rounded(parameter.schedule.at(times[index / count], budget_));
    }
  }
  return variants;
}

}  // namespace shoal::engine
