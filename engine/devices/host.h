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
  std::optional<int> most_threads = {};  // whose stacks take a quarter of what `ulimit` leaves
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

/// What the machine and the control groups have free, for all processes together.
double available_host_memory();

/// What `ulimit -v` and `ulimit -d` still let this process map, if either is set. Memory counts as soon as it is
/// reserved, and so does each thread's whole stack.
std::optional<double> address_space_left();

/// The address space that a new thread's stack takes, at most.
double thread_stack_bytes();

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
