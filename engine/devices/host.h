// The CPUs and the memory that the system grants this process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace shoal::devices {

struct Cpus {
  std::vector<int> allowed = {0};  // the affinity mask
  int launchers = 1;               // in the parent's mask, which the ranks on this node share out
  std::optional<double> quota = {};
};

Cpus survey_cpus();

/// The tightest along the process's control groups, of version 1 or 2.
struct CgroupLimits {
  std::optional<double> cpus;
  std::optional<double> memory_bytes;
};

/// `root` is "/" outside tests.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root);

std::string host_name();

std::uint64_t available_host_memory();

/// While it lives, the calling thread's OpenMP team keeps to the given CPUs, one each, as far as the system allows.
class Pinning {
 public:
  Pinning(const std::vector<int>& cpus, std::vector<int> allowed);
  Pinning(const Pinning&) = delete;
  Pinning& operator=(const Pinning&) = delete;
  ~Pinning();

  bool succeeded() const { return !threads_.empty() && failures_ == 0; }

 private:
  std::vector<int> threads_;  // the system's ids
  std::vector<int> allowed_;
  int failures_ = 0;
};

}  // namespace shoal::devices
