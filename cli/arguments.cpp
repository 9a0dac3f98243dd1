#include <shoal/detail/ranks.h>

#include "commands.h"
#include "output.h"

namespace shoal::cli {
namespace {

/// Applies a KEY=VALUE of the command line.
void assign(Config& config, const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos || equals + 1 == assignment.size())
    throw ConfigError(fmt::format("'{}' is not of the form KEY=VALUE, such as num_envs=128", assignment));
  config.set(assignment.substr(0, equals), assignment.substr(equals + 1));
}

}  // namespace

Config load_config(const std::filesystem::path& file) {
  Config config = Config::load(file);
  std::string notes;
  for (const std::string& note : config.notes()) notes += "  " + note + "\n";
  if (!notes.empty() && launch_rank() == 0) tell("Translated from WarpDrive's keys:\n{}", notes);
  return config;
}

Config Arguments::configure(Config base) const {
  const auto sets = [&](const std::string& key) {
    return std::ranges::any_of(overrides, [&](const std::string& each) {
      return each.starts_with(key + "=") && each != key + "=null" && each != key + "=[]";
    });
  };
  if (sets("seed") && sets("seeds")) throw ConfigError("seeds takes the place of seed; give one of the two");
  for (const std::string& assignment : overrides) assign(base, assignment);
  if (trust_plugin) base.trust_plugin();
  if (!device.empty()) base.set("device", device);
  return base;
}

bool Arguments::is_override(const std::string& word) {
  std::error_code unreadable;
  return word.find('=') < word.find('/') && !std::filesystem::exists(word, unreadable);
}

Config Arguments::configure_optional() const {
  if (target.empty()) return configure({});
  if (target.find('=') == std::string::npos || std::filesystem::exists(target)) return configure(load_config(target));
  Arguments shifted = *this;
  shifted.overrides.insert(shifted.overrides.begin(), target);
  return shifted.configure({});
}

Config Arguments::configure_for_ranks(const RunOptions& options) const {
  Config known;
  try {
    known = load_config(target);
    return configure(known);
  } catch (const std::exception& error) {
    for (const std::string& assignment : overrides) {
      try {
        assign(known, assignment);
      } catch (const ConfigError&) {  // NOLINT(bugprone-empty-catch): the first error is the one to report
      }
    }
    detail::tell_other_ranks(error, known, options);
    throw;
  }
}

}  // namespace shoal::cli
