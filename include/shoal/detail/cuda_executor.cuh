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

  struct StagingView : StateView {
    static constexpr bool kStagesOutputs = true;

    std::uint8_t* mask;   // this agent's
    float* global_state;  // this environment's
  };

  __device__ CudaExecutor(const SimArgs& args, const SimLaunch& launch, int* shared)
      : view_(view_of(args, launch, shared)),
        launch_(launch),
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

  /// Stages a few entities of each observation at a time, and the masks and global states whole.
  __device__ void observe_in_slices(Moment moment, const auto& phase) const {
    const SimShape& shape = args().shape;
    const bool is_staged = staging_stride_ > 0;
    auto* masks = reinterpret_cast<std::uint8_t*>(staging_ + blockDim.x * staging_stride_);
    const int mask_bytes = launch_.mask_stride * static_cast<int>(sizeof(int));
    auto* global_states = reinterpret_cast<float*>(masks + blockDim.x * mask_bytes);
    float* global_state = is_staged ? global_states + threadIdx.x / env_threads_ * shape.global_state_size
                                    : global_state_of(view_.env(), moment);

    for (int first = 0; first < shape.agents; first += env_threads_) {
      const int id = first + rank_;
      const bool observes = selected_ && id < shape.agents;
      const Seat seat = view_.seat(observes ? id : 0);
      const GroupIo& io = args().io.groups[seat.group];
      std::uint8_t* mask =
          io.masks + (static_cast<std::size_t>(view_.env()) * io.row_stride + seat.slot) * io.heads.total;
      const StagingView view{view_, is_staged ? masks + threadIdx.x * mask_bytes : mask, global_state};
      write_slices(view_.observation(seat, moment), observes ? io.observation_size : 0,
                   [&](float* row, int begin, int end) { phase(view, id, row, begin, end); });
      if (is_staged && moment == kCurrent && shape.largest_mask > 0)
        copy_rows(masks, mask_bytes, shape.largest_mask, mask, 0, observes && io.masks != nullptr ? io.heads.total : 0);
    }
    __syncthreads();
    if (is_staged && args().io.global_state[moment] != nullptr) write_global_states(global_states, moment);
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

  static constexpr unsigned kWholeWarp = 0xffffffff;

  template <class T>
  __device__ static T* pointer_of_lane(T* own, int lane) {
    return reinterpret_cast<T*>(__shfl_sync(kWholeWarp, reinterpret_cast<std::uintptr_t>(own), lane));
  }
  /// Dividing an index into a warp's rows by `width` is multiplying by this and shifting right by kReciprocalBits,
  /// exactly for any rows that shared memory can hold.
  static constexpr int kReciprocalBits = 26;
  __device__ static unsigned reciprocal_of(int width) { return ((1 << kReciprocalBits) + width - 1) / width; }

  /// The warp copies columns [begin, end) of each lane's row of `staged` to that lane's `to`, so that the stores
  /// coalesce. No `end` exceeds `width`.
  template <class T>
  __device__ static void copy_rows(const T* staged, int stride, int width, T* to, int begin, int end) {
    __syncwarp();
    if (!__any_sync(kWholeWarp, end > begin)) return;
    const int lane = threadIdx.x % 32;
    const T* rows = staged + (threadIdx.x - lane) * stride;
    const unsigned reciprocal = reciprocal_of(width);
#pragma unroll 1
    for (int i = lane; i < 32 * width; i += 32) {
      const int row = i * reciprocal >> kReciprocalBits;
      const int column = i - row * width;
      T* its_to = pointer_of_lane(to, row);
      const int its_range = __shfl_sync(kWholeWarp, begin << 16 | end, row);
      if (column >= its_range >> 16 && column < (its_range & 0xffff)) its_to[column] = rows[row * stride + column];
    }
    __syncwarp();
  }

  /// The warp writes its 32 staged observations, as one run where they follow each other.
  __device__ void write_observations(float* destination, int size) const {
    const int lane = threadIdx.x % 32;
    const int width = args().shape.largest_observation;
    float* run = pointer_of_lane(destination, 0);
    if (!__all_sync(kWholeWarp, size == width && destination == run + lane * width))
      return copy_rows<float>(staging_, staging_stride_, width, destination, 0, size);
    const float* rows = staging_ + (threadIdx.x - lane) * staging_stride_;
    const unsigned reciprocal = reciprocal_of(width);
    __syncwarp();
#pragma unroll 2
    for (int i = lane; i < 32 * width; i += 32)
      run[i] = rows[i + (i * reciprocal >> kReciprocalBits) * (staging_stride_ - width)];
    __syncwarp();
  }

  /// The whole warp calls this; `size` is 0 for a thread with no observation. A staged row starts at a sector of its
  /// destination, and keeps back the end of a slice until that fills a sector, so every store is of whole sectors.
  __device__ void write_slices(float* destination, int size, const auto& write_parts) const {
    const SimShape& shape = args().shape;
    const bool is_staged = staging_stride_ > 0;
    const int parts = shape.entity_count + 1;
    const int at_once = is_staged ? launch_.slice_parts : parts;
    int begin = reinterpret_cast<std::uintptr_t>(destination) / sizeof(float) % kSectorFloats;
    int held = begin;
    destination -= begin;
    float* row = is_staged ? staging_ + threadIdx.x * staging_stride_ : destination;
#pragma unroll 1
    for (int first = 0; first < parts; first += at_once) {
      const bool is_last = first + at_once >= parts;
      if (size > 0) write_parts(row + held, first, first + at_once);
      if (!is_staged) return;
      const auto values_of = [&](int total) {
        return is_last ? total - first * shape.entity_size : at_once * shape.entity_size;
      };
      held = size > 0 ? held + values_of(size) : 0;
      const int end = is_last ? held : held / kSectorFloats * kSectorFloats;
      copy_rows<float>(staging_, staging_stride_, slice_width(values_of(shape.largest_observation)), destination, begin,
                       end);
      if (end == 0) continue;
#pragma unroll 1
      for (int column = end; column < held; ++column) row[column - end] = row[column];
      destination += end;
      held -= end;
      begin = 0;
    }
  }

  __device__ float* global_state_of(int env, Moment moment) const {
    return args().io.global_state[moment] + static_cast<std::size_t>(env) * args().shape.global_state_size;
  }

  /// The whole block calls this. All its environments have a current state, but only the selected ones a final state.
  __device__ void write_global_states(const float* staged, Moment moment) const {
    const int size = args().shape.global_state_size;
    if (moment == kCurrent) {
      const int first_env = blockIdx.x * launch_.envs_per_block;
      const int count = shoal::min(launch_.envs_per_block, args().envs - first_env) * size;
      for (int i = threadIdx.x; i < count; i += blockDim.x) global_state_of(first_env, moment)[i] = staged[i];
    } else if (selected_) {
      staged += threadIdx.x / env_threads_ * size;
      for (int i = rank_; i < size; i += env_threads_) global_state_of(view_.env(), moment)[i] = staged[i];
    }
    __syncthreads();
  }

  StateView view_;
  const SimLaunch& launch_;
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
    environment_kernel(const __grid_constant__ Env env, const __grid_constant__ SimArgs args,
                       const __grid_constant__ SimLaunch launch) {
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
  const std::size_t shared_bytes = sizeof(int) * launch.shared_words();
  environment_kernel<<<launch.blocks, launch.threads, shared_bytes, static_cast<cudaStream_t>(stream)>>>(
      *static_cast<const Env*>(env), args, launch);
  return cudaGetLastError();
}

}  // namespace shoal::detail
