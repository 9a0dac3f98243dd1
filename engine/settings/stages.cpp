#include "engine/settings/stages.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/base/scalars.h"
#include "engine/base/wording.h"
#include "engine/settings/settings.h"

namespace shoal::engine {
namespace {

using Kind = Value::Kind;

constexpr std::size_t kMaxStages = 256;

/// Keys may be dotted or nested. A later one replaces an earlier one, as an override does.
void collect(const Value& section, const std::string& prefix, std::vector<Value>& overrides) {
  for (const Value& item : section.items) {
    const std::string key = prefix + item.key;
    if (item.kind == Kind::kMap && !key.starts_with("env.")) {  // there, a map is a range
      collect(item, key + ".", overrides);
      continue;
    }
    std::erase_if(overrides, [&](const Value& earlier) { return earlier.key == key; });
    overrides.emplace_back(item).key = key;
  }
}

bool may_vary(const std::string& key) {
  if (key == "env.name" || key == "env.plugin" || (key.starts_with("policies.") && key.ends_with(".groups")))
    return false;
  return key.starts_with("env.") || key.starts_with("policies.") || key.starts_with("league.") ||
         key == "train.shaping_weight" || key == "train.alternate_every";
}

std::optional<std::int64_t> parse_budget(const Value& value, std::int64_t budget) {
  const std::string& text = value.text;
  if (!text.ends_with('%')) return parse_integer(text);
  const std::optional<double> percent = parse_real(text.substr(0, text.size() - 1));
  if (!percent || *percent <= 0 || *percent > 100) return {};
  return std::max<std::int64_t>(std::llround(*percent / 100 * static_cast<double>(budget)), 1);
}

StageEntry read_entry(const Value& given, std::size_t number, std::int64_t budget) {
  const auto refuse = [&](const Value& value, const std::string& fault) {
    refuse_at(value.origin, fmt::format("stages.{}{}", number, fault));
  };
  if (given.kind != Kind::kMap) refuse(given, " must hold lines of the form `key: value`, not " + given.describe());
  std::vector<Value> keys;
  collect(given, "", keys);
  StageEntry entry;
  for (const Value& value : keys) {
    if (value.key == "name") {
      entry.name = value.text;
      if (value.kind != Kind::kNull && !is_name(entry.name))
        refuse(value, ".name must be ASCII letters, digits, _ and -, not " + value.describe());
    } else if (value.key == "env_steps" || value.key == "train.env_steps") {
      entry.env_steps = parse_budget(value, budget);
      if (value.kind != Kind::kNull && (entry.env_steps < 1 || entry.env_steps > kMaxEnvSteps))
        refuse(value, ".env_steps must be a count such as 2M, or a share such as 25%, not " + value.describe());
    } else if (may_vary(value.key)) {
      entry.overrides.push_back(value);
    } else {
      refuse(value, fmt::format(" cannot set {}; a stage has name and env_steps, and may set the environment's "
                                "parameters, policies, league, train.shaping_weight and train.alternate_every",
                                quote(value.key)));
    }
  }
  return entry;
}

}  // namespace

std::vector<StageEntry> stage_entries(const Value& tree, std::int64_t budget) {
  const Value* stages = tree.find("stages");
  if (stages == nullptr || stages->kind == Kind::kNull) return {};
  if (stages->kind != Kind::kList || stages->items.size() > kMaxStages) {
    refuse_at(stages->origin, fmt::format("stages must be a list of up to {}, each of which starts with `- `, not {}",
                                          kMaxStages, stages->describe()));
  }
  std::vector<StageEntry> entries;
  for (const Value& given : stages->items) {
    entries.push_back(read_entry(given, entries.size() + 1, budget));
    const std::string& name = entries.back().name;
    if (!name.empty() && std::ranges::count(entries, name, &StageEntry::name) > 1)
      refuse_at(given.origin, fmt::format("stages.{} has the name {} of an earlier stage; choose another",
                                          entries.size(), quote(name)));
    if (!entries.back().env_steps && entries.size() < stages->items.size())
      refuse_at(given.origin, fmt::format("stages.{} needs env_steps; only the last may do without", entries.size()));
  }
  return entries;
}

std::optional<std::int64_t> budget_of_stages(const Value& tree) {
  // Only a share gives different counts for different budgets.
  const std::vector<StageEntry> entries = stage_entries(tree, 1), others = stage_entries(tree, kMaxEnvSteps);
  if (entries.empty() || !entries.back().env_steps ||
      !std::ranges::equal(entries, others, {}, &StageEntry::env_steps, &StageEntry::env_steps))
    return {};
  std::int64_t total = 0;
  for (const StageEntry& entry : entries) total += entry.env_steps.value_or(0);
  return std::min(total, kMaxEnvSteps);
}

Config config_of_stage(const Config& config, std::size_t stage, std::int64_t budget) {
  const std::vector<StageEntry> entries = stage_entries(tree_of(config), budget);
  Value tree = tree_of(config);
  for (const Value& value : entries.at(stage).overrides)
    clear_other_sources(value.key, value, tree, [](const Value&) { return true; });
  Config own = with_value(config, "policies", tree.find("policies") != nullptr ? *tree.find("policies") : Value{});
  for (const Value& value : entries[stage].overrides) own = with_value(own, value.key, value);

  for (std::size_t earlier = 0; earlier < stage; ++earlier) budget -= entries[earlier].env_steps.value_or(0);
  if (stage + 1 < entries.size()) budget = entries[stage].env_steps.value_or(0);
  return own.set("stages", "null")
      .set("train.iterations", "null")
      .set("train.env_steps", std::max<std::int64_t>(budget, 1));
}

Value resolved_entry(const StageEntry& entry, const Value& resolved) {
  Value keys = Value::map();
  if (!entry.name.empty()) keys.put("name", to_value(entry.name));
  if (entry.env_steps) keys.put("env_steps", to_value(*entry.env_steps));
  for (const Value& given : entry.overrides) {
    const Value* own = given.kind != Kind::kNull ? resolved.find_at(given.key) : nullptr;
    keys.put(given.key, own != nullptr ? *own : given);
  }
  return keys;
}

void clear_other_sources(const std::string& key, const Value& value, Value& tree, bool (*may_clear)(const Value&)) {
  if (!key.starts_with("policies.") || value.kind == Kind::kNull) return;
  const std::string policy = key.substr(0, key.rfind('.') + 1), name = key.substr(policy.size());
  const auto clear = [&](const char* other, const std::string& unless = "") {
    const Value* found = tree.find_at(policy + other);
    if (found != nullptr && may_clear(*found) && found->text != unless) tree.put_at(policy + other, {});
  };
  const bool scripts = name == "script" || (name == "mode" && lower_case(value.text) == "scripted");
  if (scripts || (name == "mode" && lower_case(value.text) == "random")) {
    scripts ? clear("mode", "scripted") : clear("script");
    clear("load");
    clear("load_policy");
  } else if (name == "mode" || name == "load") {
    clear("script");
    const Value* mode = tree.find_at(policy + "mode");
    if (mode != nullptr && (mode->text == "scripted" || mode->text == "random")) clear("mode");
  }
}

}  // namespace shoal::engine
