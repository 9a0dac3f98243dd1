#include <shoal/detail/ranks.h>

#include "commands.h"
#include "terminal.h"

namespace shoal::cli {

Config load_config(const std::filesystem::path& file) {
  Config config = Config::load(file);
  std::string notes;
  for (const std::string& note : config.notes()) notes += "  " + note + "\n";
  if (!notes.empty() && launch_rank() == 0) tell("Translated from WarpDrive's keys:\n{}", notes);
  return config;
}

void assign(Config& config, const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos || equals + 1 == assignment.size())
    throw ConfigError(fmt::format("'{}' is not of the form KEY=VALUE, such as num_envs=128", assignment));
  config.set(assignment.substr(0, equals), assignment.substr(equals + 1));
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
