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

}  // namespace shoal::cli
