// docs/config.md against the code: its keys, their defaults, what they take, and the limits.
#include <fmt/format.h>

#include <map>
#include <set>

#include "config/scalars.h"
#include "config/settings.h"
#include "learn/weights_file.h"
#include "run/files.h"
#include "sim/table_file.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using config::Value;
using testing::HasSubstr;

std::string page() { return read_bytes(source_file("docs/config.md")); }

std::vector<std::string> split(const std::string& text, const std::string& separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + separator.size()) {
    end = text.find(separator, start);
    parts.push_back(text.substr(start, end - start));
  }
  return parts;
}

struct Row {
  std::string defaults, takes;
};

/// By key. Those of a policy have no prefix.
std::map<std::string, Row> documented_keys() {
  std::map<std::string, Row> rows;
  for (const std::string& line : split(page(), "\n")) {
    std::vector<std::string> cells = split(line, "|");
    if (cells.size() != 6 || !line.starts_with("| `")) continue;
    for (std::string& cell : cells) {
      std::erase(cell, '`');
      cell = cell.size() > 2 ? cell.substr(1, cell.size() - 2) : "";
    }
    rows[split(cells[1], " ").front()] = {cells[2], cells[3]};
  }
  return rows;
}

/// Such as 0.5, 10k, 2^24 or 2^31 − 1.
std::optional<double> number_in(const std::string& text) {
  if (!text.starts_with("2^")) return config::parse_real(text);
  return std::ldexp(1, std::stoi(text.substr(2))) - (text.ends_with(" − 1") ? 1 : 0);
}

std::string written(const Value& value) {
  std::string items;
  for (const Value& item : value.items) items += (items.empty() ? "" : ", ") + item.text;
  return items.empty() ? value.text : "[" + items + "]";
}

std::string refusal_of(const std::function<void()>& attempt) {
  try {
    attempt();
  } catch (const ConfigError& error) {
    return error.what();
  }
  return "";
}

/// A key, as one config that sets next to nothing resolves it.
struct Key {
  std::string name, path;
  Value value;
  Config config;
  std::vector<std::string> traits;  // of the config, as the page words its exceptions
};

std::vector<Key> resolved_keys() {
  std::vector<Key> keys;
  const auto add_all = [&](const std::string& env, const std::string& policy, const std::vector<std::string>& traits) {
    const Config config = Config().set("env.name", env).set("policies.agent", policy);
    const Value root = config::read_settings(config).resolved;
    const auto add = [&](const Value& section, const std::string& prefix, bool is_shown) {
      for (const Value& item : section.items) {
        if (item.kind != Value::Kind::kMap)
          keys.push_back({(is_shown ? prefix : "") + item.key, prefix + item.key, item, config, traits});
      }
    };
    add(root, "", true);
    for (const Value& section : root.items) add(section, section.key + ".", true);
    add(*root.find("policies")->find("agent"), "policies.agent.", false);
    for (const ParameterSpec& parameter : config.environment().parameters)
      std::erase_if(keys, [&](const Key& key) { return key.name == "env." + parameter.name; });
  };
  add_all("cartpole", "{}", {});
  add_all("cartpole", "{algorithm: mappo}", {"MAPPO"});
  add_all("cartpole", "{algorithm: a2c}", {"A2C"});
  add_all("pendulum", "{}", {"continuous"});
  add_all("pendulum", "{algorithm: ddpg}", {"DDPG"});
  add_all("pendulum", "{algorithm: td3, noise: ornstein_uhlenbeck}", {"TD3"});
  return keys;
}

TEST(ConfigReference, ListsEveryKeyAndNoOther) {
  std::set<std::string> real;
  for (const Key& key : resolved_keys()) real.insert(key.name);
  std::set<std::string> listed;
  for (const auto& row : documented_keys()) listed.insert(row.first);
  EXPECT_THAT(listed, testing::ContainerEq(real));
}

TEST(ConfigReference, GivesEveryDefault) {
  const std::set<std::string> in_words{"groups", "load_policy", "critic_learning_rate"};
  const std::map<std::string, Row> rows = documented_keys();
  for (const Key& key : resolved_keys()) {
    const Value* policy = tree_of(key.config).find("policies")->find("agent");
    if (in_words.contains(key.name) || key.name == "env.name" || policy->find(key.name) != nullptr) continue;
    const std::vector<std::string> clauses = split(rows.at(key.name).defaults, "; ");  // "0.95; A2C 1"
    std::string stated = clauses.front();
    for (const std::string& clause : clauses) {
      const std::vector<std::string> words = split(clause, " ");
      if (std::ranges::find_first_of(words, key.traits) != words.end()) stated = words.back();
    }
    if (number_in(stated)) {
      EXPECT_EQ(number_in(stated), number_in(key.value.text)) << key.name;
    } else {
      EXPECT_EQ(stated, written(key.value)) << key.name;
    }
  }
}

TEST(ConfigReference, GivesWhatEveryKeyTakes) {
  const std::map<std::string, Row> rows = documented_keys();
  for (const Key& key : resolved_keys()) {
    const std::string& stated = rows.at(key.name).takes;
    if (key.name.starts_with("env.") || key.name == "device") continue;  // each has a message of its own
    const char* wrong = key.value.kind == Value::Kind::kList ? "[[]]" : stated == "a name" ? "[]" : "zzzzzz";
    const std::string message = refusal_of([&] { Config(key.config).set(key.path, wrong).resolved(); });
    if (const std::vector<std::string> around = split(message, "number from "); around.size() > 1) {
      const std::vector<std::string> ends = split(split(around[1], ",").front(), " to ");
      const std::vector<std::string> stated_ends = split(stated, " to ");
      ASSERT_EQ(stated_ends.size(), 2) << key.name;
      for (const int end : {0, 1}) EXPECT_EQ(number_in(stated_ends[end]), number_in(ends[end])) << key.name;
      continue;
    }
    const std::map<std::string, std::string> wording{
        {"a flag", "true or false"}, {"a name", "be text"}, {"names", "list of names"}, {"a path", "cannot read"}};
    EXPECT_THAT(message + ".", HasSubstr(wording.contains(stated) ? wording.at(stated) : "from " + stated + "."));
  }
}

/// `count` times, with the index for any {}.
std::string repeat(const std::string& pattern, int count) {
  std::string text;
  for (int index = 0; index < count; ++index) text += fmt::format(fmt::runtime(pattern), index);
  return text;
}

void expect_limit(const std::string& limit, const std::function<void()>& excess) {
  EXPECT_THAT(page().substr(page().find("## Limits")), HasSubstr(" " + limit));
  EXPECT_THAT(excess, refuses(" " + limit));
}

TEST(ConfigReference, GivesTheLimitsOfAConfig) {
  std::string aliases = "a0: &a0 " + std::string(1 << 20, 'x') + "\n";
  for (int level = 1; level < 12; ++level) aliases += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", level, level - 1);
  const std::vector<std::array<std::string, 2>> cases{
      {"8 MB", std::string(8 << 20, '#')},
      {"32 deep", "a: " + std::string(33, '[') + std::string(33, ']')},
      {"32 deep", "a: " + std::string(100'000, '[')},
      {"256 MB", aliases},
      {"1000 keys", repeat("a{}: 1\n", 1000)},
      {"1024 seeds", "seeds: [" + repeat("{}, ", 1025) + "]"},
      {"10000 points", "policies: {agent: {clip: [" + repeat("[{}, 1], ", 10'001) + "]}}"},
      {"64 hidden layers", "policies: {agent: {hidden: [" + repeat("8, ", 65) + "]}}"},
      {"268435456 parameters", "policies: {agent: {hidden: [16384, 16384]}}"},
      {"at most 4096", "train: {rollout_steps: 4097}\npolicies: {agent: {gru_size: 8}}"}};
  for (const auto& each : cases)
    expect_limit(each[0], [&] { Config::parse("env: {name: cartpole}\n" + each[1]).resolved(); });
}

TEST(ConfigReference, GivesTheLimitsOfOtherFiles) {
  const TemporaryFolder folder;
  const std::filesystem::path file = folder / "large";
  run::replace_file(file, "12345678{");
  std::filesystem::resize_file(file, std::uintmax_t{5} << 30);  // a hole, which takes no space
  expect_limit("4096 MB", [&] { learn::load_weights(file); });
  expect_limit("512 MB", [&] { sim::read_table_file(file); });
  expect_limit("256 MB", [&] { check_trace(file); });
  expect_limit("256 MB", [&] { Config().set("env.name", "acrobot").set("env.start_states", file).environment(); });
  run::replace_file(file, std::string(33, '['));
  expect_limit("32 deep", [&] { check_trace(file); });
  run::replace_file(file, "[" + std::string(1 << 25, ','));
  expect_limit("2^25 values", [&] { check_trace(file); });
}

}  // namespace
}  // namespace shoal::test
