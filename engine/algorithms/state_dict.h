#pragma once

#include <optional>

#include "engine/base/safetensors.h"
#include "engine/sim/shard.h"
#include "kernels/nn/parameter_table.h"

namespace shoal::engine {

/// Everything that one device carries from an iteration to the next. Each array has a name, and a layout that depends
/// on neither the back end nor the sharding. It points into the live arrays, and serves one save or one restore.
class StateDict {
 public:
  struct Item {
    std::string name;
    TensorType type;                          // of the whole array, or with `envs` of one environment's part
    std::optional<kernels::IndexRange> envs;  // empty for what all devices hold alike
    std::function<std::string()> read;        // with `envs`, the environment is the outermost axis
    std::function<void(std::string_view)> write;
  };

  explicit StateDict(kernels::Backend backend) : backend_(backend) {}

  template <class T>
  void add_shared(const std::string& name, T* values, const TensorType::Shape& shape) {
    add_matrix(name, TensorType::of<T>(shape), reinterpret_cast<char*>(values), 0);
  }

  /// `values` has the layout of `range` of a network's parameters.
  void add_parameters(const std::string& name, float* values, const kernels::ParameterTable& table,
                      kernels::IndexRange range);

  /// `values` are [frames][env][size].
  template <class T>
  void add_per_env(const std::string& name, T* values, kernels::IndexRange envs, std::int64_t frames,
                   std::int64_t size) {
    add_frames(name, TensorType::of<T>({frames, size}), reinterpret_cast<char*>(values), envs);
  }

  /// The buffer is [env][size].
  template <class T>
  void add_per_env(const std::string& name, const kernels::Buffer<T>& buffer, kernels::IndexRange envs) {
    add_per_env(name, buffer.data(), envs, 1, std::ssize(buffer) / envs.size());
  }

  /// For values that the host keeps, and all devices alike.
  void add_from_host(const std::string& name, std::span<double> values);

  void add_state(Shard& shard);

  const std::vector<Item>& items() const { return items_; }

 private:
  /// The rows start `stride` bytes apart, or are contiguous if `stride` is 0.
  void add_matrix(const std::string& name, const TensorType& type, char* values, std::size_t stride);
  void add_frames(const std::string& name, const TensorType& type, char* values, kernels::IndexRange envs);

  kernels::Backend backend_;
  std::vector<Item> items_;
};

}  // namespace shoal::engine
