// docs/config.md against the code. Its tables of keys are generated here, from the keys' declarations.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <regex>
#include <set>

#include "engine/algorithms/weights_file.h"
#include "engine/base/files.h"
#include "engine/base/scalars.h"
#include "engine/base/table_file.h"
#include "engine/settings/settings.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using engine::Value;
using testing::HasSubstr;

std::string page() { return read_bytes(source_file("docs/config.md")); }

/// Writes each large number in the text as 10k, 2^24, 2^31 − 1 or 1e15.
std::string shortened(const std::string& text) {
  const auto shorten = [](std::uint64_t number) {
    if (std::has_single_bit(number) && number > 1024) return fmt::format("2^{}", std::bit_width(number) - 1);
    if (std::has_single_bit(number + 1)) return fmt::format("2^{} − 1", std::bit_width(number));
    int zeros = 0;
    for (; number % 1000 == 0; number /= 1000) zeros += 3;
    return zeros > 9 ? fmt::format("{}e{}", number, zeros)
                     : fmt::format("{}{}", number, std::array{"", "k", "M", "G"}[zeros / 3]);
  };
  std::smatch found;
  // Newer versions of fmt give these floats an exponent.
  if (std::regex_search(text, found, std::regex(R"(1e\+(0\d|1[0-5]))")))
    return shortened(found.prefix().str() + "1" + std::string(std::stoi(found.str(1)), '0') + found.suffix().str());
  if (!std::regex_search(text, found, std::regex(R"((^| )([1-9]\d{3,}))"))) return text;
  return found.prefix().str() + found.str(1) + shorten(std::stoull(found.str(2))) + shortened(found.suffix());
}

std::string in_brackets(const Value& value) {
  std::vector<std::string> items;
  std::ranges::transform(value.items, std::back_inserter(items), in_brackets);
  return items.empty() ? value.text : fmt::format("[{}]", fmt::join(items, ", "));
}

std::string written(const Value& value) {
  if (!value.declaration->default_in_words.empty()) return value.declaration->default_in_words;
  if (!value.items.empty()) return "`" + in_brackets(value) + "`";
  return value.text.empty() || engine::parse_real(value.text) ? shortened(value.text) : "`" + value.text + "`";
}

const std::set<std::string> kHelpSaysWhereTheyDiffer{"algorithm", "hidden", "gru_size", "network"};

/// A key, with its default in each setting that has it.
struct Row {
  std::string path;
  std::shared_ptr<const engine::Key> key;
  std::vector<std::string> algorithms = {};
  std::map<std::string, std::string> by_algorithm = {};
  std::string with_continuous_actions = {};

  std::string defaults() const {
    const std::string& usual = by_algorithm.at(algorithms.front());
    std::map<std::string, std::vector<std::string>> others;  // the algorithms, by their default
    for (const std::string& name : algorithms) {
      if (by_algorithm.at(name) != usual && !kHelpSaysWhereTheyDiffer.contains(path))
        others[by_algorithm.at(name)].push_back(name);
    }
    std::string text = usual;
    for (const auto& [value, names] : others) text += fmt::format("; `{}` {}", fmt::join(names, "`, `"), value);
    return text + (with_continuous_actions.empty() ? "" : "; continuous actions " + with_continuous_actions);
  }

  std::string line() const {
    const bool may_change = key->change != engine::Key::kRefused && key->change != engine::Key::kUnused;
    return fmt::format("| `{}`{} | {} | {} | {} |\n", path, may_change ? " †" : "", defaults(), shortened(key->takes),
                       key->help);
  }
};

/// Adds the keys that have a help text, which leaves out an environment's own parameters.
void collect(const Value& section, const std::string& prefix, const std::string& algorithm, std::vector<Row>& rows) {
  for (const Value& item : section.items) {
    if (item.kind == Value::Kind::kMap && item.key != "policies")
      collect(item, prefix + item.key + ".", algorithm, rows);
    if (item.kind == Value::Kind::kMap || (prefix == "env." && (!item.declaration || item.declaration->help.empty())))
      continue;
    EXPECT_NE(item.declaration->help, "") << prefix << item.key << " has no help text";
    const auto known = std::ranges::find(rows, prefix + item.key, &Row::path);
    Row& row = known != rows.end() ? *known : rows.emplace_back(Row{prefix + item.key, item.declaration});
    const auto [entry, is_new] = row.by_algorithm.try_emplace(algorithm, written(item));
    if (is_new) row.algorithms.push_back(algorithm);
    if (entry->second != written(item) && item.key != "noise") row.with_continuous_actions = written(item);
  }
}

std::string table(const std::string& title, const std::vector<Row>& rows) {
  std::string text = "| " + title + " | Default | Takes | Meaning |\n|---|---|---|---|\n";
  for (const Row& row : rows) text += row.line();
  return text;
}

std::map<std::string, std::string> generated_blocks() {
  std::vector<Row> run;
  std::vector<Row> machine;
  collect(engine::read_settings(Config().set("env.name", "cartpole")).resolved, "", "", run);
  collect(engine::Section::read(nullptr, "", [](engine::Section& root) { engine::read_machine_settings(root); }), "",
          "", machine);
  std::erase_if(run, [&](const Row& row) { return std::ranges::count(machine, row.path, &Row::path) > 0; });
  run.front().by_algorithm[""] = "";  // the name that was given

  std::vector<Row> rows;
  for (const engine::Algorithm& algorithm : engine::algorithms()) {
    // Some keys exist only for continuous actions, or beside another's value.
    for (const auto& [env, more] :
         {std::pair{"cartpole", ""}, {"pendulum", ""}, {"pendulum", "noise: ornstein_uhlenbeck"}}) {
      const Config config = Config()
                                .set("env.name", env)
                                .set("policies.agent", fmt::format("{{algorithm: {}, {}}}", algorithm.name, more));
      try {
        collect(*engine::read_settings(config).resolved.find_at("policies.agent"), "", algorithm.name, rows);
      } catch (const ConfigError&) {
        continue;
      }
    }
  }
  std::vector<std::string> tables;
  while (!rows.empty()) {
    const std::vector<std::string> owners = rows.front().algorithms;
    const auto others =
        std::stable_partition(rows.begin(), rows.end(), [&](const Row& row) { return row.algorithms == owners; });
    tables.push_back(
        table(tables.empty() ? "Key" : fmt::format("For `{}`", fmt::join(owners, "`, `")), {rows.begin(), others}));
    rows.erase(rows.begin(), others);
  }
  return {{"run", table("Key", run)},
          {"machine", table("Key", machine)},
          {"policies", fmt::format("{}", fmt::join(tables, "\n"))}};
}

TEST(ConfigReference, HasTheTablesThatTheDeclarationsGive) {
  std::string fresh = page();
  for (const auto& [name, block] : generated_blocks()) {
    const std::string mark = "<!-- keys: " + name + " -->\n\n";
    const std::size_t start = fresh.find(mark);
    ASSERT_NE(start, std::string::npos) << mark;
    fresh.replace(start, fresh.find("<!-- end -->", start) - start, mark + block + "\n");
  }
  if (fresh == page()) return;
  engine::replace_file("config.md", fresh);
  FAIL() << "docs/config.md is out of date; replace it by " << std::filesystem::absolute("config.md");
}

TEST(ConfigReference, ListsEveryLayer) {
  const std::string networks = read_bytes(source_file("docs/networks.md"));
  for (const kernels::LayerKind& kind : kernels::layer_kinds())
    EXPECT_THAT(networks, HasSubstr("| `" + kind.name + "` |"));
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
  engine::replace_file(file, "12345678{");
  std::filesystem::resize_file(file, std::uintmax_t{5} << 30);  // a hole, which takes no space
  expect_limit("4096 MB", [&] { engine::load_weights(file); });
  expect_limit("512 MB", [&] { engine::read_table_file(file); });
  expect_limit("256 MB", [&] { check_trace(file); });
  expect_limit("256 MB", [&] { Config().set("env.name", "acrobot").set("env.start_states", file).environment(); });
  engine::replace_file(file, std::string(33, '['));
  expect_limit("32 deep", [&] { check_trace(file); });
  engine::replace_file(file, "[" + repeat(repeat("0,", 1 << 10), 1 << 15));
  expect_limit("2^25 values", [&] { check_trace(file); });
}

}  // namespace
}  // namespace shoal::test
