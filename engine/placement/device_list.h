#pragma once

#include <optional>
#include <vector>

namespace shoal::engine {

/// At least one device, so that placing by a remainder cannot divide by zero.
class DeviceList {
 public:
  static constexpr int kCpu = -1;

  static DeviceList cpu() { return DeviceList({kCpu}); }
  static std::optional<DeviceList> of(std::vector<int> ordinals) {
    return ordinals.empty() ? std::nullopt : std::optional(DeviceList(std::move(ordinals)));
  }

  int size() const { return static_cast<int>(ordinals_.size()); }
  /// The device of shard, local rank or seed number `index`.
  int for_index(int index) const { return ordinals_[index % size()]; }

 private:
  explicit DeviceList(std::vector<int> ordinals) : ordinals_(std::move(ordinals)) {}

  std::vector<int> ordinals_;
};

}  // namespace shoal::engine
