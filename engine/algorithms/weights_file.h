// policy.safetensors, whose layout docs/training.md gives.
#pragma once

#include <filesystem>
#include <map>

#include "engine/algorithms/weights.h"

namespace shoal::engine {

using WeightsByName = std::map<std::string, PolicyWeights>;

inline constexpr const char* kCheckpointFormat = "shoal-checkpoint";

/// The metadata `policies`, which a checkpoint has too.
std::string describe_networks(const std::map<std::string, Architecture>& networks);

/// The metadata in which a run's weights describe the saved opponents of its league, whose weights are in checkpoints.
inline constexpr const char* kOpponentsRemark = "opponents";
/// The reverse of `describe_networks`, for that remark of a run's weights. Empty where it has none.
std::map<std::string, Architecture> load_opponents(const std::filesystem::path& run);

/// In a run with stages, the number of the stage that the weights come from. Checkpoints have it too.
inline constexpr const char* kStageRemark = "stage";
/// Present where a policy was loaded from the run of another sweep that has the same seed.
inline constexpr const char* kPairedRemark = "paired";

/// One of the remarks of a run's weights, or of such a file. Empty where the remark or the file is missing.
std::string load_remark(const std::filesystem::path& path, const std::string& name);

/// `remarks` are further metadata.
std::string serialize_weights(const WeightsByName& policies, const std::map<std::string, std::string>& remarks = {});

/// `path` itself, or the weights file in it where it is a run's folder.
std::filesystem::path weights_file(const std::filesystem::path& path);

/// `path` is the file, a checkpoint, or a run's folder. Throws a ConfigError where it is missing or damaged.
WeightsByName load_weights(const std::filesystem::path& path);

/// The name of one agent's weights, in a policy that has a network for each.
inline std::string name_of_agent(const std::string& policy, int slot) { return policy + "." + std::to_string(slot); }
/// The reverse: the policy that some weights belong to.
inline std::string policy_of(const std::string& name) { return name.substr(0, name.find('.')); }

/// An empty name picks the only policy. Throws a ConfigError that lists the names.
const PolicyWeights& pick_weights(const WeightsByName& policies, const std::string& name);

}  // namespace shoal::engine
