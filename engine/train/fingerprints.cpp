#include "engine/train/fingerprints.h"

#include <fmt/format.h>

#include "engine/train/screening.h"

namespace shoal::engine {
namespace {

constexpr const char* kTrajectory = "trajectory";

}  // namespace

Fingerprints fingerprints_of(const Settings& settings) {
  Fingerprints fingerprints;
  const auto add = [&](const std::string& key, std::uint64_t hash) {
    fingerprints[key] = fmt::format("{:016x}", hash);
  };
  for (const auto& [name, hash] : settings.environment->file_hashes) add("env." + name, hash);
  if (!settings.environment->is_built_in) add(kTrajectory, hash_short_trajectory(settings.environment));
  return fingerprints;
}

std::string describe_changes(const Fingerprints& before, const Fingerprints& now) {
  for (const auto& [key, hash] : before) {  // tables sort first, and would change the trajectory too
    if (!now.contains(key) || now.at(key) == hash) continue;
    return key == kTrajectory ? "the environment's code (env.plugin) has changed the way that it plays"
                              : fmt::format("the numbers in {} have changed", key);
  }
  return "";
}

}  // namespace shoal::engine
