// How much memory a job needs and has, worked out before any is allocated.
#pragma once

#include "distributed/dry_run.h"

namespace shoal::distributed {

/// Constructs and records, and drops again, all that a device holds for those shards of that many environments.
using Footprint = std::function<void(DryRun&, const std::vector<kernels::IndexRange>&, int)>;

/// Who else will take memory where a job does.
struct Sharers {
  int ranks = 1;
  int runs = 0;     // of a sweep in this process, that have yet to start their threads
  int threads = 1;  // of each
};

/// The memory that is free for one job.
struct Room {
  double bytes = 0;
  bool is_ulimit = false;  // what sets the bound
};

Room find_room(int ordinal, const Sharers& sharers);

/// Where `ulimit` bounds the address space, starts the calling thread's team, so that `find_room` sees their stacks.
/// Throws if they do not fit, in which case OpenMP would end the process.
void reserve_threads(int threads);

/// The largest count in [least, most] that fits, or 0. `fits` holds up to some count, and not beyond.
int largest_that_fits(int least, int most, const std::function<bool(int)>& fits);

/// How many environments one device has room for.
struct Fit {
  /// For summing over ranks.
  std::vector<double> to_numbers() const;
  static Fit from_numbers(std::span<const double> numbers);
  /// Such as "needs 900 MB of memory on cuda:0, where 800 MB is free".
  std::string describe_shortage(const std::string& owner, bool is_shared) const;

  int envs = 0;
  int ordinal = 0;
  double needed = 0;  // for all that were wanted; infinite where a shard cannot index them
  double graphs = 0;  // the part of that
  Room room = {};
};

}  // namespace shoal::distributed
