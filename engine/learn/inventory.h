#pragma once

#include <optional>

#include "run/safetensors.h"
#include "sim/shard.h"

namespace shoal::learn {

/// Everything that one device carries from an iteration to the next. Each array has a name and a layout that no back
/// end or cut into shards changes. It refers to the arrays' owners, and serves one save or one restore.
class Inventory {
 public:
  struct Item {
    std::string name;
    run::TensorType type;                     // of the whole, or of one environment's part
    std::optional<kernels::IndexRange> envs;  // empty for what all devices hold alike
    std::function<std::string()> read;        // an environment after another
    std::function<void(std::string_view)> write;
  };

  explicit Inventory(kernels::Backend& backend) : backend_(backend) {}

  template <class T>
  void add_shared(const std::string& name, T* values, const run::TensorType::Shape& shape) {
    add_matrix(name, run::TensorType::of<T>(shape), reinterpret_cast<char*>(values), 0);
  }

  /// `values` lie as that range of a network's parameters does.
  void add_parameters(const std::string& name, float* values, const kernels::NetworkShape& shape,
                      kernels::IndexRange range);

  /// `values` are [layers][env][size].
  template <class T>
  void add_per_env(const std::string& name, T* values, kernels::IndexRange envs, std::int64_t layers,
                   std::int64_t size) {
    add_layers(name, run::TensorType::of<T>({layers, size}), reinterpret_cast<char*>(values), envs);
  }

  void add_state(sim::Shard& shard);

  const std::vector<Item>& items() const { return items_; }

 private:
  /// Its rows start `stride` bytes apart, or follow each other where that is 0.
  void add_matrix(const std::string& name, const run::TensorType& type, char* values, std::size_t stride);
  void add_layers(const std::string& name, const run::TensorType& type, char* values, kernels::IndexRange envs);

  kernels::Backend& backend_;
  std::vector<Item> items_;
};

}  // namespace shoal::learn
