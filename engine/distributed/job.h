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
    Footprint footprint = {};           // empty where memory does not follow `num_envs`
    std::shared_ptr<World> world = {};  // without one, the ranks meet in the working directory
    int sweep_runs = 0;                 // plans for that many runs of this size on a device, each on threads of its own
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

  /// How many of `wanted` environments fit at once, for work that can take them in turns. Throws where none does.
  int envs_at_once(int wanted, const Footprint& footprint);

  /// Runs `work(index)` for every device at once. A failure anywhere in the job ends it everywhere.
  void on_each_device(const std::function<void(int)>& work);
  /// Every rank's values, one rank after another. All ranks must call it.
  std::vector<double> gather(const std::vector<double>& own);
  bool any_rank(bool condition);

 private:
  static constexpr std::size_t kMostGathered = 6;

  void open_devices(const config::Settings& settings, const devices::Machine& machine, Scope scope);
  void connect(Scope scope);
  int envs_that_fill(const config::Settings& settings, const devices::Machine& machine);
  Needs measure(int index, const Footprint& footprint, int num_envs) const;
  Fit tightest_fit(int wanted, double share, const Footprint& footprint);
  int fit_memory(const config::Settings& settings, int wanted, const Footprint& footprint);
  void rehearse_sums(const Needs& needs);
  std::string describe(int num_envs) const;

  std::shared_ptr<World> world_;  // null below Scope::kRanks
  Group group_;
  Sharers sharers_;
  bool has_graphs_ = false;
  Sharding sharding_;
  std::optional<devices::Pinning> pinning_;
  std::vector<Device> devices_;
  kernels::Buffer<double> gathered_;
  std::optional<Crew> crew_;
  std::string description_;
};

}  // namespace shoal::distributed
