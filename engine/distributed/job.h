#pragma once

#include "distributed/crew.h"
#include "distributed/group.h"
#include "distributed/memory_plan.h"
#include "distributed/sharding.h"

namespace shoal::distributed {

/// The devices that this process takes, each with its shards, and joined to all the others.
class Job {
 public:
  enum class Scope {
    kOneShard,  // on the first device
    kProcess,   // every device of this process, working alone
    kRanks,     // and those of the launch's other ranks
    kTraining,  // with sums over all of them
  };

  struct Options {
    Scope scope;
    Footprint footprint = {};                    // empty where memory does not follow `num_envs`
    std::filesystem::path meeting_folder = ".";  // for ranks that have no MPI
    std::exception_ptr problem = {};             // to throw on every rank
    int runs_per_device = 1;                     // of this size, which share the memory
  };

  struct Device {
    std::unique_ptr<kernels::Backend> backend;
    std::unique_ptr<Reducer> reducer = {};  // null where there is nobody to sum with
    std::vector<kernels::IndexRange> shards = {};
  };

  /// Settles `num_envs: auto`, and refuses a count that does not fit in memory.
  Job(config::Settings& settings, const Options& options);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  int size() const { return static_cast<int>(devices_.size()); }
  const Device& device(int index) const { return devices_[index]; }
  kernels::Backend& first_backend() const { return *devices_.front().backend; }
  int rank() const { return group_.rank; }
  int world_size() const { return group_.size; }
  /// Where it runs, and why.
  const std::string& description() const { return description_; }

  /// Runs `work(index)` for every device at once. A failure anywhere in the job ends it everywhere.
  void on_each_device(const std::function<void(int)>& work);
  /// Every rank's values, one rank after another. All ranks must call it.
  std::vector<double> gather(const std::vector<double>& own);
  bool any_rank(bool condition);

 private:
  static constexpr std::size_t kMostGathered = 4;

  void open_devices(const config::Settings& settings, const devices::Machine& machine, Scope scope);
  void connect(const config::Settings& settings, Scope scope);
  int envs_that_fill(const config::Settings& settings, const devices::Machine& machine);
  void fit_memory(config::Settings& settings, int wanted, const Footprint& footprint);
  std::string describe(int num_envs) const;

  Group group_;
  Sharding sharding_;
  std::optional<devices::Pinning> pinning_;
  std::vector<Device> devices_;
  kernels::Buffer<double> gathered_;
  std::optional<Crew> crew_;
  std::string description_;
};

}  // namespace shoal::distributed
