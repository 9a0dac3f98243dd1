// Runs an environment on a GPU: a whole step, with its reset and observations, is one kernel.
//
// A group of threads, one for each agent, steps an environment, and a block holds as many groups as fit. With more
// agents than a block has threads, the block takes one environment and loops. A field is [env][count], so neighbouring
// threads touch neighbouring words. If a block's state fits in shared memory, the phases work on it there; it is then
// contiguous in global memory, where each kept word is read once and written once.
#pragma once

#include <cuda_runtime.h>
#include <shoal/detail/episode.h>
#include <shoal/detail/nearest.h>
#include <shoal/detail/state_view.h>

namespace shoal::detail {

class CudaExecutor {
 public:
  class StateView : public ScalarView {
   public:
    /// `state` holds the state of `envs` environments, and `local_env` is this one's index among them.
    __device__ StateView(const SimArgs& args, int env, int* state, int envs, int local_env)
        : ScalarView(args, env), state_(state), envs_(envs), local_env_(local_env) {}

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
      return state_ + (offset * envs_ + local_env_ * count + index);
    }

    int* state_;
    int envs_, local_env_;
  };

  __device__ CudaExecutor(const SimArgs& args, const SimLaunch& launch, int* shared)
      : view_(view_of(args, launch, shared)),
        env_threads_(launch.env_threads),
        rank_(threadIdx.x % launch.env_threads),
        staging_stride_(launch.staging_stride),
        staging_(reinterpret_cast<float*>(shared + launch.staged_words)),
        has_env_(static_cast<int>(threadIdx.x) < launch.envs_per_block * launch.env_threads && view_.env() < args.envs),
        selected_(has_env_) {}

  __device__ const SimArgs& args() const { return view_.args(); }

  __device__ bool select(const auto& test) {
    selected_ = has_env_ && test(view_);
    return __syncthreads_or(selected_) != 0;
  }
  __device__ void select_all() { selected_ = has_env_; }

  __device__ void for_each(int count, const auto& phase) const {
    if (selected_) {
#pragma unroll 1
      for (int index = rank_; index < count; index += env_threads_) phase(view_, index);
    }
    __syncthreads();
  }

  __device__ void observe_each(Moment moment, const auto& phase) const {
    for (int first = 0; first < args().shape.agents; first += env_threads_) {
      const int id = first + rank_;
      float* destination = nullptr;
      int size = 0;
      if (selected_ && id < args().shape.agents) {
        const Seat seat = view_.seat(id);
        destination = view_.observation(seat, moment);
        size = args().io.groups[seat.group].observation_size;
        phase(view_, id, staging_stride_ > 0 ? staging_ + threadIdx.x * staging_stride_ : destination);
      }
      if (staging_stride_ > 0) write_observations(destination, size);
    }
    __syncthreads();
  }

  __device__ void find_neighbours(const Neighbours& list) const {
    if (list.grid >= 0) build_grid(*this, list);
    find_neighbours_by_agent(*this, list);
  }

 private:
  __device__ static StateView view_of(const SimArgs& args, const SimLaunch& launch, int* shared) {
    const int local_env = threadIdx.x / launch.env_threads;
    const int env = blockIdx.x * launch.envs_per_block + local_env;
    if (launch.staged_words == 0) return {args, env, args.state, args.envs, env};
    return {args, env, shared, launch.envs_per_block, local_env};
  }

  /// The warp copies its 32 staged rows out together, so that the stores coalesce.
  __device__ void write_observations(float* destination, int size) const {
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

  StateView view_;
  int env_threads_;
  int rank_;
  int staging_stride_;
  float* staging_;
  bool has_env_;
  bool selected_;
};

/// The whole block calls this, to copy the kept state of `envs` environments.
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
