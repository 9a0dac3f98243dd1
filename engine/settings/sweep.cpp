#include "engine/settings/sweep.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <shoal/detail/random.h>

#include <cmath>
#include <set>
#include <span>

#include "engine/base/hash.h"
#include "engine/base/scalars.h"
#include "engine/base/wording.h"
#include "engine/config/yaml.h"
#include "engine/placement/machine_settings.h"

namespace shoal::engine {
namespace {

using Kind = Value::Kind;

constexpr std::size_t kLongestWord = 32;  // of a value in a folder's name
constexpr std::size_t kLongestName = 200;
constexpr int kDrawsForEachSample = 100;

bool is_range(const Value& value) {
  if (value.kind != Kind::kMap || value.items.size() != 1) return false;
  const std::string& name = value.items.front().key;
  return name == "uniform" || name == "log_uniform" || name == "integers";
}

/// A swept key, with its list of values or its range.
struct Axis {
  [[noreturn]] void refuse(const std::string& fault) const {
    refuse_at(values.origin, fmt::format("sweep.{} {}", key, fault));
  }

  void check(bool is_random) const {
    const std::string top = key.substr(0, key.find('.'));
    if (top == "seed" || top == "seeds") refuse("cannot be swept; list the values under `seeds`");
    if (top == "sweep" || std::ranges::count(local_keys(), top) > 0) refuse("cannot be swept; all runs share it");
    const auto names_plugin = [](const Value& value) { return value.find("plugin") != nullptr; };
    if (key == "env.plugin" || std::ranges::any_of(values.items, names_plugin))
      refuse("cannot name plug-ins; train each with a command of its own");
    if (is_range(values) && !is_random) refuse("is a range, which only a random search can take; set sweep.samples");
    if (is_range(values)) return;
    if (values.kind != Kind::kList || values.items.empty())
      refuse("must be a list of values, such as [1, 2], not " + values.describe());
    std::set<std::string> seen;
    for (const Value& value : values.items) {
      if (!seen.insert(emit_yaml(value)).second) refuse("lists a value twice: " + value.describe());
    }
  }

  /// `share` is in [0, 1).
  Value draw(double share) const {
    if (!is_range(values))
      return values.items[static_cast<std::size_t>(share * static_cast<double>(values.items.size()))];
    const Value& range = values.items.front();
    const auto end = [&](int index) { return parse_real(range.items[index].text).value_or(std::nan("")); };
    if (range.kind != Kind::kList || range.items.size() != 2 || !(end(0) < end(1)))
      refuse("needs two rising numbers, as in {uniform: [0, 1]}");
    const double low = end(0), high = end(1);
    if (range.key == "log_uniform" && low <= 0) refuse("needs numbers above 0 for log_uniform");
    Value drawn = Value::plain("");
    drawn.origin = values.origin;
    if (range.key == "integers") {
      if (low != std::floor(low) || high != std::floor(high)) refuse("needs whole numbers for integers");
      drawn.text = fmt::format("{:.0f}", low + std::floor(share * (high - low + 1)));
    } else {
      const double exact = range.key == "uniform" ? std::lerp(low, high, share) : low * std::pow(high / low, share);
      drawn.text = format_real(std::clamp(parse_real(fmt::format("{:.3e}", exact)).value_or(exact), low, high));
    }
    return drawn;
  }

  std::string key;
  Value values;
};

/// Keys may be dotted or nested. A later one replaces an earlier one, as an override does.
void collect_axes(const Value& section, const std::string& prefix, std::vector<Axis>& axes) {
  for (const Value& item : section.items) {
    const std::string key = prefix + item.key;
    if (item.kind == Kind::kMap && !is_range(item)) {
      collect_axes(item, key + ".", axes);
      continue;
    }
    std::erase_if(axes, [&](const Axis& axis) { return axis.key == key; });
    if (item.kind != Kind::kNull) axes.push_back({key, item});
  }
}

std::vector<Axis> axes_of(const Value& tree) {
  std::vector<Axis> axes;
  const Value* sweep = tree.find("sweep");
  if (sweep == nullptr || sweep->kind == Kind::kNull) return axes;
  if (sweep->kind != Kind::kMap)
    refuse_at(sweep->origin, "sweep must hold lines of the form `key: [values]`, not " + sweep->describe());
  collect_axes(*sweep, "", axes);
  return axes;
}

/// Removes a key of the search itself from the axes, and returns its value.
std::optional<std::int64_t> take_option(std::vector<Axis>& axes, const std::string& key, std::int64_t least) {
  const auto axis = std::ranges::find(axes, key, &Axis::key);
  if (axis == axes.end()) return {};
  const std::optional<std::int64_t> number = parse_integer(axis->values.text);
  if (!number || *number < least) axis->refuse(fmt::format("must be a whole number from {} on", least));
  axes.erase(axis);
  return number;
}

std::string short_hash(const std::string& text) { return fmt::format("{:06x}", hash_bytes(text) >> 40); }

/// A value as a part of a folder's name. Where that loses anything, a hash tells it from the others.
std::string word_for(const Value& value) {
  const auto is_safe = [](char c) { return is_name({&c, 1}) || c == '.' || c == '+'; };
  if (value.kind == Kind::kNull) return "null";
  if (is_range(value) && value.items.front().items.size() == 2) {
    const Value& range = value.items.front();
    return fmt::format("{}_{}_{}", range.key, word_for(range.items[0]), word_for(range.items[1]));
  }
  const Value* first = value.find("algorithm") != nullptr ? value.find("algorithm") : &value;
  while (!first->items.empty()) first = &first->items.front();
  std::string word = first->text;
  const auto is_count = [](const Value& item) { return parse_count(item.text).has_value(); };
  const bool is_sizes = value.kind == Kind::kList && !value.items.empty() && std::ranges::all_of(value.items, is_count);
  for (std::size_t index = 1; is_sizes && index < value.items.size(); ++index) word += "x" + value.items[index].text;
  if ((value.is_scalar() || is_sizes) && word.size() <= kLongestWord && std::ranges::all_of(word, is_safe)) return word;
  std::erase_if(word, std::not_fn(is_safe));
  return word.substr(word.size() - std::min(word.size(), kLongestWord / 2)) + "-" + short_hash(emit_yaml(value));
}

std::string name_of(const std::vector<Axis>& axes, const std::vector<Value>& values) {
  const auto last_part = [](const Axis& axis) { return axis.key.substr(axis.key.rfind('.') + 1); };
  std::vector<std::string> parts;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const bool is_clear = std::ranges::count(axes, last_part(axes[index]), last_part) == 1;
    parts.push_back((is_clear ? last_part(axes[index]) : axes[index].key) + "=" + word_for(values[index]));
  }
  std::ranges::sort(parts);  // so that the order in which they were given does not matter to a resume
  const std::string name = fmt::format("{}", fmt::join(parts, ","));
  return name.size() <= kLongestName ? name : name.substr(0, kLongestName) + "-" + short_hash(name);
}

/// A section's keys join those that the config has there. A parameter's range is one value.
void assign(Config& config, const std::string& key, const Value& value) {
  const bool is_section = value.kind == Kind::kMap && !key.starts_with("env.");
  if (!is_section) config = with_value(config, key, value);
  for (const Value& item : is_section ? std::span(value.items) : std::span<const Value>())
    assign(config, key + "." + item.key, item);
}

void expect_few_runs(const Value& tree, double variants) {
  const Value* seeds = tree.find("seeds");
  const std::size_t each = std::max<std::size_t>(seeds != nullptr ? seeds->items.size() : 0, 1);
  if (variants * static_cast<double>(each) <= kMaxSweepRuns) return;
  refuse_at(
      tree.find("sweep")->origin,
      fmt::format("the sweep would make {:g} runs ({:g} variants, {} of each), and the limit is {} runs; list fewer "
                  "values or seeds, or draw some of them with sweep.samples",
                  variants * static_cast<double>(each), variants, each, kMaxSweepRuns));
}

}  // namespace

std::vector<Variant> variants_of(const Config& config) {
  const Value& tree = tree_of(config);
  std::vector<Axis> axes = axes_of(tree);
  const std::optional<std::int64_t> samples = take_option(axes, "samples", 1);
  const std::int64_t seed = take_option(axes, "sample_seed", 0).value_or(0);
  if (axes.empty()) return {};
  // A section is set before the keys in it.
  std::ranges::stable_sort(axes, {}, [](const Axis& axis) { return std::ranges::count(axis.key, '.'); });
  double grid = 1;
  for (const Axis& axis : axes) {
    axis.check(samples.has_value());
    grid *= is_range(axis.values) ? kInfinity : static_cast<double>(axis.values.items.size());
  }
  const double count = samples ? std::min(static_cast<double>(*samples), grid) : grid;
  expect_few_runs(tree, count);

  std::vector<Variant> variants;
  const Config base = with_value(config, "sweep", {});
  for (int index = 0; index < kDrawsForEachSample * count && std::ssize(variants) < static_cast<int>(count); ++index) {
    std::vector<Value> values(axes.size());
    for (std::size_t place = axes.size(), rest = index; place-- > 0; rest /= axes[place].values.items.size()) {
      const Axis& axis = axes[place];
      detail::RandomStream<int> stream(mix(hash_bytes(axis.key), seed), detail::Purpose::kSetup, 0, index, 0, 0);
      values[place] = samples ? axis.draw(stream.uniform()) : axis.values.items[rest % axis.values.items.size()];
    }
    Variant variant{name_of(axes, values), base};
    if (std::ranges::count(variants, variant.name, &Variant::name) > 0) continue;
    for (std::size_t place = 0; place < axes.size(); ++place) assign(variant.config, axes[place].key, values[place]);
    variants.push_back(std::move(variant));
  }
  return variants;
}

void stop_sweeping(Value& tree, const std::string& key) {
  if (key == "sweep" || key.starts_with("sweep.") || tree.find("sweep") == nullptr ||
      tree.find("sweep")->kind != Kind::kMap)
    return;
  Value others = Value::map();
  others.origin = tree.find("sweep")->origin;
  for (Axis& axis : axes_of(tree)) {
    if (axis.key != key) others.put(axis.key, std::move(axis.values));
  }
  tree.put("sweep", std::move(others));
}

}  // namespace shoal::engine
