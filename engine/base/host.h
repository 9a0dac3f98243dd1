// What the system gives this process: its variables, CPUs and memory.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace shoal::engine {

/// A copy of a process's environment variables.
class Variables {
 public:
  Variables(std::map<std::string, std::string> values = {}) : values_(std::move(values)) {}
  static Variables of_this_process();

  bool has(const std::string& name) const { return values_.contains(name); }
  /// Empty where it is unset.
  std::string text(const std::string& name) const { return has(name) ? values_.at(name) : ""; }
  void erase(std::initializer_list<const char*> names) {
    for (const char* name : names) values_.erase(name);
  }
  /// NAME='value', for a message.
  std::string quote(const std::string& name) const;

 private:
  std::map<std::string, std::string> values_;
};

struct Cpus {
  std::vector<int> allowed = {0};  // the affinity mask
  int parent_cpu_count = 1;        // the number of CPUs in the parent's mask, which this node's ranks share
  std::optional<double> quota = {};
  std::optional<int> most_threads = {};  // as many as have stacks within a quarter of what `ulimit` leaves
};

Cpus survey_cpus();

/// The tightest limits of the process's control groups and their ancestors, of version 1 or 2.
struct CgroupLimits {
  std::optional<double> cpus;
  std::optional<double> memory_bytes;
};

/// `root` is "/" outside tests.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root);

std::string host_name();

/// Has `leave` called with the status when this process exits, but not when a fork of it does. Returns false on
/// failure.
bool call_at_exit(void (*leave)(int status));

/// The bytes that the machine and the control groups have free, for all processes together.
double available_host_memory();

/// What `ulimit -v` and `ulimit -d` still let this process map, if either is set. Memory counts as soon as it is
/// reserved, and so does each thread's whole stack.
std::optional<double> address_space_left();

/// How many more files `ulimit -n` lets this process open.
int open_files_left();

/// The address space that a new thread's stack takes, at most.
double thread_stack_bytes();

/// While it lives, each of the calling thread's OpenMP threads is pinned to one of `cpus`, if the system allows.
class Pinning {
 public:
  Pinning(const std::vector<int>& cpus, std::vector<int> allowed);
  Pinning(const Pinning&) = delete;
  Pinning& operator=(const Pinning&) = delete;
  ~Pinning();

  bool succeeded() const { return !threads_.empty() && failures_ == 0; }

 private:
  std::vector<int> threads_;  // the kernel's thread ids
  std::vector<int> allowed_;
  int failures_ = 0;
};

}  // namespace shoal::engine
