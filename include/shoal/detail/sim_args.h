// What the engine passes to an environment's compiled kernels.
#pragma once

#include <shoal/fields.h>
#include <shoal/spec.h>

namespace shoal::detail {

inline constexpr int kMaxGroups = 16;
inline constexpr int kMaxHeads = 8;
inline constexpr int kMaxMetrics = 16;
inline constexpr int kMaxEntities = 2048;  // each has a variant of the random streams to itself
inline constexpr int kMaxEntitySets = 8;
inline constexpr int kMaxSimThreads = 256;
inline constexpr int kMaxSimSharedBytes = 64 << 10;  // what a block can have on every supported card
inline constexpr std::size_t kMaxEnvBytes = 1024;    // with SimArgs, within the 4 KB of a kernel's parameters

/// The discrete choices of one action, each head picking one of `sizes[head]`.
struct Heads {
  int count = 0;
  int total = 0;  // the sum of the sizes
  int sizes[kMaxHeads] = {};
  bool is_mixed = false;  // continuous values follow the choices, and all are stored as floats
};

/// Of one continuous value of an action.
struct Bounds {
  template <class F>
  SHOAL_FN F action_of(F unit) const {
    return shoal::clamp(0.5f * (low + high) + 0.5f * (high - low) * unit, low, high);
  }
  SHOAL_FN float unit_of(float action) const { return (action - 0.5f * (low + high)) / (0.5f * (high - low)); }

  float low, high;
};

/// Bits of an environment's `episode_end`. As one agent's outcome of a step, at most one is set.
inline constexpr int kTerminated = 1;
inline constexpr int kTruncated = 2;

/// Which observation is being written: the one to act on next, or the last of an episode that has just ended.
enum Moment { kCurrent, kFinal };

/// One group's arrays, each [env][row_stride][...] and offset to the group's first agent. `row_stride` exceeds the
/// group's size where several groups share one policy's arrays.
struct GroupIo {
  int row_stride;
  int observation_size;
  int action_size;
  Heads heads;
  const Bounds* bounds;  // of each continuous value
  void* actions;         // [action_size] of int or float
  float* rewards;
  float* shaped_rewards;      // null where the environment has none
  std::uint8_t* outcomes;     // 0, kTerminated (also on leaving) or kTruncated
  void* observations[2];      // [observation_size] of floats, or else of bytes; by Moment
  std::uint8_t* active[2];    // by Moment
  std::uint8_t* deciding[2];  // by Moment; null for agents that take no turns
  std::uint8_t* masks[2];     // [heads.total], by Moment; null for a group without
};

struct SimIo {
  GroupIo groups[kMaxGroups];
  std::uint8_t* terminated;  // [env]
  std::uint8_t* truncated;   // [env]
  float* global_state[2];    // [env][global_state_size], by Moment; may be null
  float* metrics;            // [value of a metric][metric_stride]: each env's total where the episode has ended, else 0
  std::size_t metric_stride;
  bool auto_reset;
  bool final_only_if_truncated;  // a learner needs no other final observation
};

/// The state that the engine keeps beside the environment's own.
struct EngineFields {
  Variable<int> episode;
  Variable<int> episode_step;
  Variable<int> episode_end;
  Variable<int> total_steps;
  Field<float> reward;
  Field<int> present;          // count is 0 where agents never leave
  Field<int> acted;            // `present` at the start of the step
  Field<float> shaped_reward;  // count is 0 where there is none
  Table<int> seats;            // by agent id: its index within its group * kMaxGroups + its group
  int metric_count;
  int widest_metric;   // the most entries of any
  Table<int> metrics;  // [metric][offset, count] of their sums
};

/// States to start episodes from. All of them set the same words of the state.
struct StartPool {
  int states = 0;
  int words = 0;
  Table<int> addresses;  // [word][offset, count, index]
  Table<int> values;     // [state][word]
};

/// The words of state that outlast a step, as a few ranges. A range may also cover some scratch words.
struct KeptWords {
  static constexpr int kMostRuns = 8;

  int runs = 0;
  int begin[kMostRuns] = {}, end[kMostRuns] = {};
};

/// Parameters that vary make an environment an array of objects, [level of the schedules][draw from the ranges]. Each
/// episode picks one as it starts.
struct Variants {
  int count = 1;
  int draws = 1;
  Variable<int> chosen = {};
  Table<int> time_limits = {};
  bool share_phases = true;  // whether all run the same phases, and so meet the same barriers on a GPU
};

struct SimShape {
  int agents = 0;
  int groups = 0;
  int state_words = 0;
  int time_limit = 0;
  int largest_observation = 0;
  int largest_mask = 0;
  int entity_count = 0, entity_size = 0;  // the blocks that observations start with; the size is 0 unless declared
  int sparse_threads = 0;                 // 0 unless observations are sparse
  int value_bytes = sizeof(float);        // of an observed value
  int global_state_size = 0;
  EngineFields fields{};
  StartPool pool;
  KeptWords kept;
  Variants variants;
};

enum class Operation { kStep, kReset, kObserve, kScript };

/// Some agents of one group, for which a script is to act.
struct ScriptCall {
  Script script;
  int group = -1;
  int first_slot = 0, end_slot = 0;
};

struct SimArgs {
  Operation operation;
  int envs;
  int first_env;  // the global index of this batch's first environment
  std::uint64_t seed;
  SimShape shape;
  int* state;
  const int* constants;
  const std::uint8_t* reset_mask;  // [env]; null resets all
  SimIo io;
  const int* level = nullptr;  // of the schedules, for the episodes that start; null without variants
  ScriptCall script = {};
};

/// `env_threads` threads step each of a block's `envs_per_block` environments.
struct SimLaunch {
  int blocks;
  int threads;
  int env_threads;
  int envs_per_block;
  int staging_stride;    // floats of shared memory per thread for its observation; 0 writes straight to global memory
  int staged_words;      // of shared memory for the state of the block's environments; 0 leaves it in global memory
  int state_stride = 0;  // of those words, for one environment
  // Only where threads share the writing of an observation, which is staged.
  int mask_stride = 0;   // words of shared memory for an agent's mask
  int mask_words = 0;    // for all the masks
  int global_words = 0;  // for the global states of the block's environments
  int row_words = 0;     // for a StagedRow for each thread

  /// Shared memory holds the StagedRows, the state, the observations, the masks and the global states, in that order.
  std::int64_t shared_words() const {
    return std::int64_t{threads} * staging_stride + row_words + staged_words + mask_words + global_words;
  }
};

/// The arguments of one copy in a launch that several share.
struct SimCall {
  const void* variants;  // on the device
  SimArgs args;
  SimLaunch launch;
};

/// How many of an environment's sparse observations its threads write at the same time.
SHOAL_FN int sparse_rows_at_once(const SimShape& shape, int env_threads) {
  return shoal::clamp(env_threads / shape.sparse_threads, 1, shape.agents);
}

/// Where a run of staged values goes.
struct alignas(16) StagedRow {
  void* to;
  int size;
};

inline constexpr int kHeldValues = 128;  // observation values that lockstep environments buffer before writing

/// The scratch words that a CPU kernel needs, for lanes of observations.
inline std::size_t workspace_words(const SimShape& shape) {
  return std::size_t{kLanes} * shoal::max(shape.largest_observation, kHeldValues);
}

class Auditor;

/// Runs chunks [first, last) of `lanes` environments. `workspace` is aligned for lanes.
using CpuKernel = void(const void* env, const SimArgs& args, int first, int last, void* workspace);
/// Queues the whole batch on `stream`, and returns CUDA's status. It runs `copies` of `calls`, which are on the device,
/// or if those are null, `env` with the arguments of `first`. An environment with variants needs `calls`.
using CudaKernel = int(const void* env, const SimCall& first, const SimCall* calls, int copies, void* stream);

/// Runs one environment, with `lanes` of 1, telling the auditor of all that it does.
using AuditKernel = void(const void* env, const SimArgs& args, int index, Auditor& auditor);

/// Which functions write an environment's observations.
enum class Observing { kWhole, kByEntity, kSparsely };

struct EnvKernels {
  int lanes;
  CpuKernel* cpu;
  CudaKernel* cuda;  // null in a build without CUDA
  AuditKernel* audit;
  Observing observing;
  ObservationType observation_type;
  std::size_t object_bytes = 0;
  bool has_scripts = false;
  bool is_lockstep = false;  // over environments or over agents
};

}  // namespace shoal::detail
