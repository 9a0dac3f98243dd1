// Runs an environment on a GPU: a whole step, with its reset and observations, is one kernel.
//
// A team of threads, one for each agent, steps an environment. A block packs as many teams as fit; with more agents
// than threads, the block is the team and loops. A field is [env][count], so neighbouring threads touch neighbouring
// words. Where a block's state fits in shared memory, the phases work on it there, and each block's lies together in
// global memory, which sees one read and one write of what is kept.
#pragma once

#include <cuda_runtime.h>
#include <shoal/detail/episode.h>
#include <shoal/detail/nearest.h>
#include <shoal/detail/site.h>

namespace shoal::detail {

class CudaExecutor {
 public:
  class Site : public ScalarSite {
   public:
    /// `state` holds that of `envs` environments, among which this is number `place`.
    __device__ Site(const SimArgs& args, int env, int* state, int envs, int place)
        : ScalarSite(args, env), state_(state), envs_(envs), place_(place) {}

    __device__ int load(int offset, int count, int index) const { return *word(offset, count, index); }
    __device__ void store(int offset, int count, int index, int value) const { *word(offset, count, index) = value; }
    __device__ int add(int offset, int count, int index, int amount) const {
      return amount != 0 ? atomicAdd(word(offset, count, index), amount) : 0;
    }
    __device__ void lower(int offset, int count, int index, int value) const {
      atomicMin(word(offset, count, index), value);
    }
    __device__ int exchange(int offset, int count, int index, int value) const {
      return atomicExch(word(offset, count, index), value);
    }
    __device__ void raise(int offset, int bits) const {
      if (bits != 0) atomicOr(word(offset, 1, 0), bits);
    }

   private:
    __device__ int* word(int offset, int count, int index) const {
      return state_ + (offset * envs_ + place_ * count + index);
    }

    int* state_;
    int envs_, place_;
  };

  __device__ CudaExecutor(const SimArgs& args, const SimLaunch& launch, int* shared)
      : site_(site_of(args, launch, shared)),
        team_(launch.team),
        rank_(threadIdx.x % launch.team),
        staging_stride_(launch.staging_stride),
        staging_(reinterpret_cast<float*>(shared + launch.staged_words)),
        has_env_(static_cast<int>(threadIdx.x) < launch.envs_per_block * launch.team && site_.env() < args.envs),
        selected_(has_env_) {}

  __device__ const SimArgs& args() const { return site_.args(); }

  template <class Test>
  __device__ bool select(const Test& test) {
    selected_ = has_env_ && test(site_);
    return __syncthreads_or(selected_) != 0;
  }
  __device__ void select_all() { selected_ = has_env_; }

  template <class Phase>
  __device__ void for_each(int count, const Phase& phase) const {
    if (selected_) {
#pragma unroll 1
      for (int index = rank_; index < count; index += team_) phase(site_, index);
    }
    __syncthreads();
  }

  template <class Phase>
  __device__ void observe_each(Moment moment, const Phase& phase) const {
    for (int first = 0; first < args().shape.agents; first += team_) {
      const int id = first + rank_;
      float* destination = nullptr;
      int size = 0;
      if (selected_ && id < args().shape.agents) {
        const Seat seat = site_.seat(id);
        destination = site_.observation(seat, moment);
        size = args().io.groups[seat.group].observation_size;
        phase(site_, id, staging_stride_ > 0 ? staging_ + threadIdx.x * staging_stride_ : destination);
      }
      if (staging_stride_ > 0) deliver(destination, size);
    }
    __syncthreads();
  }

  __device__ void find_neighbours(const Neighbours& list) const {
    if (list.grid >= 0) build_grid(*this, list);
    find_neighbours_by_agent(*this, list);
  }

 private:
  __device__ static Site site_of(const SimArgs& args, const SimLaunch& launch, int* shared) {
    const int place = threadIdx.x / launch.team;
    const int env = blockIdx.x * launch.envs_per_block + place;
    if (launch.staged_words == 0) return {args, env, args.state, args.envs, env};
    return {args, env, shared, launch.envs_per_block, place};
  }

  /// The warp copies its 32 staged rows out together, so that the stores coalesce.
  __device__ void deliver(float* destination, int size) const {
    constexpr unsigned kWarp = 0xffffffff;
    __syncwarp();
    if (!__any_sync(kWarp, size > 0)) return;
    const int lane = threadIdx.x % 32;
    const int width = args().shape.largest_observation;
    const float* rows = staging_ + (threadIdx.x - lane) * staging_stride_;
    const auto destination_of = [&](int row) {
      return reinterpret_cast<float*>(__shfl_sync(kWarp, reinterpret_cast<std::uintptr_t>(destination), row));
    };
    const unsigned reciprocal = ((1 << 23) + width - 1) / width;  // exact for any rows that shared memory can hold
    float* run = destination_of(0);
    if (__all_sync(kWarp, size == width && destination == run + lane * width)) {
#pragma unroll 2
      for (int i = lane; i < 32 * width; i += 32) run[i] = rows[i + (i * reciprocal >> 23) * (staging_stride_ - width)];
    } else {
#pragma unroll 1
      for (int i = lane; i < 32 * width; i += 32) {
        const int row = i * reciprocal >> 23;
        const int column = i - row * width;
        float* to = destination_of(row);
        if (column < __shfl_sync(kWarp, size, row)) to[column] = rows[row * staging_stride_ + column];
      }
    }
    __syncwarp();
  }

  Site site_;
  int team_;
  int rank_;
  int staging_stride_;
  float* staging_;
  bool has_env_;
  bool selected_;
};

/// By the whole block, for `envs` environments.
__device__ inline void copy_kept_state(const KeptWords& kept, int envs, const int* __restrict__ from,
                                       int* __restrict__ to) {
#pragma unroll 1
  for (int run = 0; run < kept.runs; ++run) {
#pragma unroll 4
    for (int i = kept.begin[run] * envs + threadIdx.x; i < kept.end[run] * envs; i += blockDim.x) to[i] = from[i];
  }
}

template <class Env>
__global__ void __launch_bounds__(kMaxSimThreads, 2)
    environment_kernel(const __grid_constant__ Env env, const __grid_constant__ SimArgs args, const SimLaunch launch) {
  extern __shared__ int environment_staging[];
  int* home = args.state + static_cast<std::size_t>(blockIdx.x) * launch.staged_words;
  if (launch.staged_words > 0) {
    copy_kept_state(args.shape.kept, launch.envs_per_block, home, environment_staging);
    const Field<float> reward = args.shape.fields.reward;  // zero between steps
#pragma unroll 1
    for (int i = threadIdx.x; i < reward.count * launch.envs_per_block; i += blockDim.x) {
      environment_staging[reward.offset * launch.envs_per_block + i] = 0;
    }
    __syncthreads();
  }
  CudaExecutor executor(args, launch, environment_staging);
  run_operation(env, executor);
  if (launch.staged_words > 0) copy_kept_state(args.shape.kept, launch.envs_per_block, environment_staging, home);
}

template <class Env>
int run_on_cuda(const void* env, const SimArgs& args, const SimLaunch& launch, void* stream) {
  const std::size_t shared_bytes = sizeof(int) * (launch.staged_words + launch.threads * launch.staging_stride);
  environment_kernel<<<launch.blocks, launch.threads, shared_bytes, static_cast<cudaStream_t>(stream)>>>(
      *static_cast<const Env*>(env), args, launch);
  return cudaGetLastError();
}

}  // namespace shoal::detail
