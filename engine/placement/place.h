#pragma once

#include <shoal/placement.h>

#include <optional>
#include <vector>

#include "engine/placement/discovery.h"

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

/// A pure function. `device` is the key's text, and `threads` is empty for `auto`.
Placement place(const Machine& machine, const std::string& device, std::optional<int> threads = {});

/// The GPUs taken, or the CPU. Throws a failed placement's message.
DeviceList devices_of(const Placement& placement);

/// A CPU for each thread, from the affinity mask. Ranks that share a mask take different parts of it.
std::vector<int> cpus_to_pin(const Machine& machine, int threads);

}  // namespace shoal::engine
