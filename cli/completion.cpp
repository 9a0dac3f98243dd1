#include "completion.h"

#include <shoal/detail/installation.h>
#include <yaml-cpp/yaml.h>

#include "commands.h"
#include "embedded.h"
#include "output.h"

namespace shoal::cli {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

void add_keys(const YAML::Node& section, const std::string& prefix, Words& keys) {
  for (const auto& entry : section) {
    const std::string key = prefix + entry.first.Scalar();
    entry.second.IsMap() ? add_keys(entry.second, key + '.', keys) : keys.push_back(key + '=');
    for (std::size_t stage = 0; key == "stages" && stage < entry.second.size(); ++stage)
      add_keys(entry.second[stage], fmt::format("stages.{}.", stage + 1), keys);
  }
}

/// Of a run's folder or a config. A key press must run no plug-in, so a config with one gives only its written keys.
Words keys_of(const fs::path& target) {
  Words keys;
  try {
    const bool is_run = fs::is_regular_file(target / "config.yaml"), is_file = fs::is_regular_file(target);
    YAML::Node tree;
    if (is_run || is_file) tree = YAML::LoadFile(is_run ? target / "config.yaml" : target);
    if (!is_run && YAML::Dump(tree).find("plugin") == std::string::npos)
      tree = YAML::Load(Config::load(target).resolved());
    add_keys(tree, "", keys);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the command itself will say what is wrong
  }
  return keys;
}

/// The first word after the command that is neither an option nor an option's value, or empty.
std::string target_among(const CLI::App& command, std::span<const std::string> words) {
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (!words[index].starts_with('-')) return words[index];
    const CLI::Option* option = command.get_option_no_throw(words[index]);
    if (option != nullptr && option->get_expected_min() > 0) ++index;
  }
  return "";
}

Words candidates(const CLI::App& program, const Words& words) {
  Words all;
  const CLI::App* command = nullptr;
  for (const CLI::App* each : program.get_subcommands({})) {
    if (words.size() == 1) all.push_back(each->get_name());
    if (words.size() > 1 && each->get_name() == words.front()) command = each;
  }
  if (command == nullptr) return all;
  if (words.back().starts_with('-')) {
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_lnames()) all.push_back(fmt::format("--{}", name));
    }
    return all;
  }
  const std::string& before = words[words.size() - 2];
  if (before == "--device") return {"auto", "cpu", "cuda"};
  if (before == "--mode") return {"sim", "train"};
  if (before == "completion") return {"bash", "fish", "zsh"};
  if (const CLI::Option* option = command->get_option_no_throw(before);
      option != nullptr && before.starts_with('-') && option->get_expected_min() > 0)
    return {};
  if (const std::string target = target_among(*command, std::span(words).subspan(1, words.size() - 2)); !target.empty())
    return command->get_option_no_throw("OVERRIDES") != nullptr ? keys_of(target) : Words();
  if (command->get_option_no_throw("CONFIG") != nullptr) {
    for (const auto& config : detail::shipped_configs()) all.push_back(config.first);
  }
  if (command->get_name() == "envs") std::ranges::transform(environments(), std::back_inserter(all), &EnvSpec::name);
  return all;
}

}  // namespace

Words completions(const CLI::App& program, const Words& words) {
  Words fitting = candidates(program, words);
  // The shell inserts them unquoted, and a config may come from anyone.
  std::erase_if(fitting, [&](const std::string& word) {
    const auto is_plain = [](unsigned char c) {
      return std::isalnum(c) != 0 || std::string_view("_-./=").find(static_cast<char>(c)) != std::string_view::npos;
    };
    return !word.starts_with(words.back()) || !std::ranges::all_of(word, is_plain);
  });
  return fitting;
}

int run_completion(const Arguments& arguments) {
  const std::string& shell = arguments.target;
  print("{}", shell == "bash"  ? embedded::completion_bash
              : shell == "zsh" ? embedded::completion_zsh
                               : embedded::completion_fish);
  return 0;
}

}  // namespace shoal::cli
