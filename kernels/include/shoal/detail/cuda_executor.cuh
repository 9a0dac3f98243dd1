// Runs an environment on a GPU: a whole step, with its reset and observations, is one kernel.
//
// A team of threads, one for each agent, steps an environment. A block packs as many teams as fit; with more agents
// than threads, the block is the team and loops. A field is [env][count], so neighbouring threads touch neighbouring
// words.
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
    using ScalarSite::ScalarSite;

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
      return args().state + (offset * args().envs + env() * count + index);
    }
  };

  __device__ CudaExecutor(const SimArgs& args, const SimLaunch& launch, float* staging)
      : site_(args, blockIdx.x * launch.envs_per_block + threadIdx.x / launch.team),
        team_(launch.team),
        rank_(threadIdx.x % launch.team),
        staging_stride_(launch.staging_stride),
        staging_(staging),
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
  /// The warp copies its 32 staged rows out together, so that the stores coalesce.
  __device__ void deliver(float* destination, int size) const {
    constexpr unsigned kWarp = 0xffffffff;
    __syncwarp();
    if (!__any_sync(kWarp, size > 0)) return;
    const int lane = threadIdx.x % 32;
    const int width = args().shape.largest_observation;
    const float* rows = staging_ + (threadIdx.x - lane) * staging_stride_;
    const int row_step = 32 / width;
    const int column_step = 32 % width;
    int row = lane / width;
    int column = lane % width;
    for (int pass = 0; pass < width; ++pass) {
      auto* to = reinterpret_cast<float*>(__shfl_sync(kWarp, reinterpret_cast<std::uintptr_t>(destination), row));
      if (column < __shfl_sync(kWarp, size, row)) to[column] = rows[row * staging_stride_ + column];
      row += row_step;
      column += column_step;
      if (column >= width) {
        column -= width;
        ++row;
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

template <class Env>
__global__ void __launch_bounds__(kMaxSimThreads)
    environment_kernel(const __grid_constant__ Env env, const __grid_constant__ SimArgs args, const SimLaunch launch) {
  extern __shared__ float observation_staging[];
  CudaExecutor executor(args, launch, observation_staging);
  run_operation(env, executor);
}

template <class Env>
int run_on_cuda(const void* env, const SimArgs& args, const SimLaunch& launch, void* stream) {
  const std::size_t shared_bytes = sizeof(float) * launch.threads * launch.staging_stride;
  environment_kernel<<<launch.blocks, launch.threads, shared_bytes, static_cast<cudaStream_t>(stream)>>>(
      *static_cast<const Env*>(env), args, launch);
  return cudaGetLastError();
}

}  // namespace shoal::detail
