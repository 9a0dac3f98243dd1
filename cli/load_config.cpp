#include <fmt/format.h>

#include "commands.h"

namespace shoal::cli {

Config load_config(const std::filesystem::path& file) {
  Config config = Config::load(file);
  std::string notes;
  for (const std::string& note : config.notes()) notes += "  " + note + "\n";
  // In one piece, since ranks share the stream.
  if (!notes.empty()) fmt::print(stderr, "Translated from WarpDrive's keys:\n{}", notes);
  return config;
}

}  // namespace shoal::cli
