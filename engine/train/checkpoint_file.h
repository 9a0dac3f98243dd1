// One process's part of a checkpoint. docs/resuming.md describes the format.
#pragma once

#include "engine/algorithms/state_dict.h"
#include "engine/base/files.h"
#include "engine/base/safetensors.h"

namespace shoal::engine {

struct CheckpointLabel {
  std::int64_t iteration = 0;
  std::map<std::string, std::string> config;             // its portable keys
  std::vector<kernels::IndexRange> envs;                 // in the order of the tensors' first axis
  std::map<std::string, std::string> fingerprints = {};  // of the files that the config names, by key
  std::string networks = "{}";                           // as `describe_networks` gives them, for `load_weights` alone
  bool is_fp32_on_cpu = true;  // false if the run learned on a GPU, or in bf16; a file that does not say gives true
  std::map<std::string, std::string> remarks = {};  // as a weights file has them, for `load_remark` alone
};

/// `state_dicts` are by device, and hold just the label's environments.
void write_checkpoint(const Folder& folder, const std::string& name, const CheckpointLabel& label,
                      const std::vector<StateDict>& state_dicts);

class DamagedCheckpoint : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class CheckpointFile {
 public:
  /// Reads the label alone. Throws DamagedCheckpoint, or a ConfigError for an intact file of a later format.
  explicit CheckpointFile(const std::filesystem::path& path);

  /// Reads the whole file, the first time. Throws DamagedCheckpoint.
  void verify();

  /// Gives the tensors of an earlier version today's names and layouts. Call it before reading any tensor.
  void upgrade(int time_limit);

  const CheckpointLabel& label() const { return label_; }
  /// The bytes of an item that all devices hold alike.
  std::string_view shared(const StateDict::Item& item) const;
  /// Copies the item's environments that this file holds to their places in `bytes`.
  void copy_envs(const StateDict::Item& item, std::string& bytes) const;

 private:
  std::string_view find(const std::string& name, const TensorType& type) const;
  [[noreturn]] void fail(const std::string& reason) const;

  std::filesystem::path path_;
  MappedFile file_;
  Safetensors tensors_;
  CheckpointLabel label_;
  bool verified_ = false;
};

/// Gives a version 1 checkpoint's tensors the names and layouts of version 2. Each environment has taken `steps` steps.
void upgrade_from_version_1(Safetensors& checkpoint, std::int64_t steps, int time_limit);
void upgrade_config_from_version_1(std::map<std::string, std::string>& config);

}  // namespace shoal::engine
