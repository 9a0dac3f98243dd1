#include <fmt/format.h>

#include "engine/base/files.h"
#include "engine/base/hash.h"
#include "engine/base/json.h"
#include "engine/sim/environment.h"

namespace shoal::engine {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kMaxFileBytes = 256 << 20;
constexpr std::size_t kMaxStates = 1 << 24;  // the most that one random draw can choose among

const Region& region_named(const Environment& env, const std::string& name) {
  const StateSpec& state = env.spec.state[env.state_index(name)];
  const Region& region = *std::ranges::find(env.regions, state.name, [](const Region& each) { return each.spec.name; });
  const bool is_presence = env.shape.fields.present.count > 0 && region.offset == env.shape.fields.present.offset;
  if (region.set_by_engine && !is_presence) throw ConfigError(name + " is kept by shoal; leave it out");
  return region;
}

std::vector<int> words_of(const Json& values, const StateSpec& spec) {
  const auto is_misshapen = [&](const Json& item) { return item.is_array() && std::ssize(item) != spec.components; };
  if (spec.components > 1 && std::ranges::any_of(values, is_misshapen)) {
    throw ConfigError(fmt::format("{} must be {} lists of {} values", spec.name, spec.count, spec.components));
  }
  if (spec.is_integer) return flatten<int>(values);
  std::vector<int> words;
  for (const float value : flatten<float>(values)) words.push_back(detail::bit_cast<int>(value));
  return words;
}

Table<int> add_table(Environment& env, const std::vector<int>& words) {
  const Table<int> table{static_cast<int>(env.constants.size()), static_cast<int>(words.size())};
  env.constants.insert(env.constants.end(), words.begin(), words.end());
  return table;
}

detail::StartPool make_pool(const Json& states, Environment& env) {
  if (!states.is_array() || states.empty() || states.size() > kMaxStates || !states[0].is_object() ||
      states[0].empty()) {
    throw ConfigError(R"(it must hold a list of up to 2^24 states, as in [{"pos": [[0, 1], [2, 3]]}, ...])");
  }
  std::vector<const Region*> regions;
  std::vector<int> addresses;
  for (const auto& item : states[0].items()) {
    const Region& region = *regions.emplace_back(&region_named(env, item.key()));
    for (int word = 0; word < region.spec.count * region.spec.components; ++word) {
      const int component = word % region.spec.components;
      addresses.insert(addresses.end(), {region.offset + component * region.spec.count, region.spec.count,
                                         word / region.spec.components});
    }
  }
  std::vector<int> values;
  for (std::size_t index = 0; index < states.size(); ++index) {
    for (const Region* region : regions) {
      const StateSpec& spec = region->spec;
      if (states[index].size() != regions.size() || !states[index].contains(spec.name)) {
        throw ConfigError(fmt::format("state {} does not have the same names as the first", index));
      }
      const std::vector<int> words = words_of(states[index][spec.name], spec);
      if (std::ssize(words) != spec.count * spec.components) {
        throw ConfigError(fmt::format("{} of state {} has {} values, not {}", spec.name, index, words.size(),
                                      spec.count * spec.components));
      }
      values.insert(values.end(), words.begin(), words.end());
    }
  }
  return {static_cast<int>(states.size()), static_cast<int>(addresses.size() / 3), add_table(env, addresses),
          add_table(env, values)};
}

}  // namespace

void read_start_pool(Section& section, Environment& env) {
  const std::filesystem::path file =
      section.path({"start_states", "[A pool of states](authoring.md#a-pool-of-start-states) to start episodes from."});
  if (file.empty()) return;
  const auto refuse = [&](const std::exception& error) {
    section.refuse("start_states", fmt::format("cannot be {}: {}", file.string(), error.what()));
  };
  try {
    env.shape.pool = make_pool(parse_json(read_file(file, kMaxFileBytes)), env);
  } catch (const std::invalid_argument& error) {
    refuse(error);
  } catch (const Json::exception& error) {
    refuse(error);
  }
  const Table<int> values = env.shape.pool.values;
  env.file_hashes["start_states"] = hash_values<int>(std::span(env.constants).subspan(values.offset, values.size));
}

}  // namespace shoal::engine
