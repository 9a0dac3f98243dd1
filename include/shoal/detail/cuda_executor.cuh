// Runs an environment on a GPU: a whole step, with its reset and observations, is one kernel.
//
// A group of threads, one for each agent or part of an observation, steps an environment, and a block holds as many
// groups as fit. With more agents than a block has threads, the block takes one environment and loops. If a block's
// state fits in shared memory, the phases work on it there, and each kept word is read once and written once. Otherwise
// a field is [env][count] in global memory, so that neighbouring threads touch neighbouring words.
#pragma once

#include <cuda_runtime.h>
#include <shoal/detail/episode.h>
#include <shoal/detail/nearest.h>
#include <shoal/detail/ranking.h>
#include <shoal/detail/state_view.h>

#include <climits>

namespace shoal::detail {

/// `kStagesState` says that the state is in shared memory, which then takes cheaper instructions.
template <bool kStagesState>
class CudaExecutor {
 public:
  class StateView : public ScalarView {
   public:
    /// `state` is the environment's own where it is staged, and otherwise the whole batch's.
    __device__ StateView(const SimArgs& args, int env, int* state) : ScalarView(args, env), state_(state) {}

    __device__ int load(int offset, int count, int index) const { return *word(offset, count, index); }
    __device__ void store(int offset, int count, int index, int value) const { *word(offset, count, index) = value; }
    __device__ int add(int offset, int count, int index, int amount) const {
      return amount != 0 ? atomicAdd(word(offset, count, index), amount) : 0;
    }
    __device__ void lower(int offset, int count, int index, int value) const {
      atomicMin(word(offset, count, index), value);
    }
    __device__ void raise(int offset, int bits) const {
      if (bits != 0) atomicOr(word(offset, 1, 0), bits);
    }

   private:
    __device__ int* word(int offset, int count, int index) const {
      return state_ + (kStagesState ? offset : offset * args().envs + env() * count) + index;
    }

    int* state_;
  };

  struct StagingView : StateView {
    static constexpr bool kStagesOutputs = true;

    std::uint8_t* mask;   // this agent's
    float* global_state;  // this environment's
  };

  __device__ CudaExecutor(const SimArgs& args, const SimLaunch& launch, int* shared)
      : local_env_(threadIdx.x / launch.env_threads),
        first_state_(kStagesState ? shared + launch.row_words : args.state),
        view_(args, blockIdx.x * launch.envs_per_block + local_env_,
              first_state_ + (kStagesState ? local_env_ * launch.state_stride : 0)),
        launch_(launch),
        env_threads_(launch.env_threads),
        rank_(threadIdx.x % launch.env_threads),
        staging_stride_(launch.staging_stride),
        staged_rows_(reinterpret_cast<StagedRow*>(shared)),
        staging_(reinterpret_cast<float*>(shared + launch.row_words + launch.staged_words)),
        has_env_(local_env_ < launch.envs_per_block && view_.env() < args.envs),
        selected_(has_env_) {}

  __device__ const SimArgs& args() const { return view_.args(); }

  __device__ bool select(const auto& test) {
    selected_ = has_env_ && test(view_);
    return __syncthreads_or(selected_) != 0;
  }
  __device__ void select_all() { selected_ = has_env_; }

  /// A thread that has no environment follows the block's first through its barriers.
  __device__ int of_own_env(const auto& read) const {
    return read(has_env_ ? view_ : StateView(args(), view_.env() - local_env_, first_state_));
  }

  __device__ void for_each(int count, const auto& phase) const {
    if (selected_) {
#pragma unroll 1
      for (int index = rank_; index < count; index += env_threads_) phase(view_, index);
    }
    __syncthreads();
  }

  template <class T>
  __device__ void observe_each(Moment moment, const auto& phase) const {
    for (int first = 0; first < args().shape.agents; first += env_threads_) {
      const int id = first + rank_;
      T* destination = nullptr;
      int size = 0;
      if (selected_ && id < args().shape.agents) {
        const Seat seat = view_.seat(id);
        destination = view_.template observation<T>(seat, moment);
        size = args().io.groups[seat.group].observation_size;
        phase(view_, id, stages_outputs() ? staged<T>() + threadIdx.x * staged_stride<T>() : destination);
      }
      if (stages_outputs()) write_observations(destination, size);
    }
    __syncthreads();
  }

  /// An environment's threads each take a part of an observation. The masks and global states are staged whole.
  template <class Parts>
  __device__ void observe_together(Moment moment, const Parts& parts) const {
    const SimShape& shape = args().shape;
    auto* masks = reinterpret_cast<std::uint8_t*>(staging_ + blockDim.x * staging_stride_);
    const int mask_bytes = launch_.mask_stride * static_cast<int>(sizeof(int));
    auto* global_states = reinterpret_cast<float*>(masks + launch_.mask_words * sizeof(int));
    const auto view_for = [&](int id) -> StagingView {
      if (!stages_outputs()) return {view_, mask_of(view_.seat(id), moment), global_state_of(view_.env(), moment)};
      return {view_, masks + (local_env_ * env_threads_ + id) * mask_bytes,
              global_states + local_env_ * shape.global_state_size};
    };
    for_each(shape.agents, [&](const StateView&, int id) { parts.begin(view_for(id), id); });

    if constexpr (Parts::kIsSparse) {
      write_sparse_rows<typename Parts::Value>(moment, parts, view_for);
    } else {
      write_entities<typename Parts::Value>(moment, parts, view_for);
    }

    if (!stages_outputs()) return;
    if (shape.largest_mask > 0) write_masks(masks, mask_bytes, moment);
    if (args().io.global_state[moment] != nullptr) write_global_states(global_states, moment);
    __syncthreads();
  }

  __device__ void find_neighbours(const Neighbours& list) const {
    if (list.grid >= 0) build_grid(*this, list);
    find_neighbours_by_agent(*this, list);
  }

  __device__ void rank(const Ranking& ranking) const {
    rank_values(*this, ranking, RadixPlan::parallel(ranking.values.count));
  }

 private:
  __device__ bool stages_outputs() const { return staging_stride_ > 0; }
  template <class T>
  __device__ T* staged() const {
    return reinterpret_cast<T*>(staging_);
  }
  /// A thread's share of `staged<T>()`.
  template <class T>
  __device__ int staged_stride() const {
    return staging_stride_ * static_cast<int>(sizeof(float) / sizeof(T));
  }

  static constexpr unsigned kWholeWarp = 0xffffffff;

  template <class T>
  __device__ static T* pointer_of_lane(T* own, int lane) {
    return reinterpret_cast<T*>(__shfl_sync(kWholeWarp, reinterpret_cast<std::uintptr_t>(own), lane));
  }
  /// `row_of` divides an index into a warp's rows by their width, exactly for any rows that shared memory can hold.
  static constexpr int kReciprocalBits = 26;
  __device__ static unsigned reciprocal_of(int width) { return ((1 << kReciprocalBits) + width - 1) / width; }
  __device__ static int row_of(int index, unsigned reciprocal) { return index * reciprocal >> kReciprocalBits; }

  /// The warp copies a run of values. It starts at the sector of 32 bytes that they start in, so no store splits one.
  template <class T>
  __device__ static void write_run(const T* staged, StagedRow target) {
    using Word = std::conditional_t<std::is_same_v<T, float>, float, std::uint8_t>;
    constexpr int kSectorBytes = 32;
    const int skipped = reinterpret_cast<std::uintptr_t>(target.to) % kSectorBytes / sizeof(Word);
#pragma unroll 1
    for (int first = threadIdx.x % 32 - skipped; first < target.size; first += 4 * 32) {
#pragma unroll
      for (int i = first, part = 0; part < 4; i += 32, ++part) {
        if (static_cast<unsigned>(i) < static_cast<unsigned>(target.size))
          __stwb(static_cast<Word*>(target.to) + i, reinterpret_cast<const Word*>(staged)[i]);
      }
    }
  }

  /// The warp copies the first `size` values of each lane's row of `staged` to that lane's `to`, so that the stores
  /// coalesce. No `size` exceeds `width`.
  template <class T>
  __device__ static void copy_rows(const T* staged, int stride, int width, T* to, int size) {
    __syncwarp();
    if (!__any_sync(kWholeWarp, size > 0)) return;
    const int lane = threadIdx.x % 32;
    const T* rows = staged + (threadIdx.x - lane) * stride;
    if (width >= 32) {
#pragma unroll 1
      for (unsigned left = __ballot_sync(kWholeWarp, size > 0); left != 0; left &= left - 1) {
        const int row = __ffs(left) - 1;
        write_run(rows + row * stride, {pointer_of_lane(to, row), __shfl_sync(kWholeWarp, size, row)});
      }
    } else {
      const unsigned reciprocal = reciprocal_of(width);
#pragma unroll 1
      for (int i = lane; i < 32 * width; i += 32) {
        const int row = row_of(i, reciprocal);
        const int column = i - row * width;
        T* its_to = pointer_of_lane(to, row);
        if (column < __shfl_sync(kWholeWarp, size, row)) its_to[column] = rows[row * stride + column];
      }
    }
    __syncwarp();
  }

  /// The warp writes its 32 staged observations, as one run where they follow each other.
  template <class T>
  __device__ void write_observations(T* destination, int size) const {
    const int lane = threadIdx.x % 32;
    const int width = args().shape.largest_observation, stride = staged_stride<T>();
    T* run = pointer_of_lane(destination, 0);
    if (!__all_sync(kWholeWarp, size == width && destination == run + lane * width))
      return copy_rows<T>(staged<T>(), stride, width, destination, size);
    const T* rows = staged<T>() + (threadIdx.x - lane) * stride;
    const unsigned reciprocal = reciprocal_of(width);
    __syncwarp();
#pragma unroll 2
    for (int i = lane; i < 32 * width; i += 32) run[i] = rows[i + row_of(i, reciprocal) * (stride - width)];
    __syncwarp();
  }

  template <class T>
  __device__ void write_entities(Moment moment, const auto& parts, const auto& view_for) const {
    const SimShape& shape = args().shape;
    const int across = shoal::min(shape.entity_count, env_threads_), down = env_threads_ / shoal::max(across, 1);
    const int own_row = rank_ / shoal::max(across, 1), own_entity = rank_ - own_row * across;
#pragma unroll 1
    for (int first = 0; first < shape.entity_count; first += across) {
      const int entities = shoal::min(across, shape.entity_count - first);
      write_rows<T>(
          moment, {down, across * shape.entity_size, own_row, own_entity == 0}, first * shape.entity_size,
          [&](Seat) { return entities * shape.entity_size; }, [](StagedRow) {},
          [&](int id, T* row) {
            if (own_entity < entities)
              parts.entity(view_for(id), id, first + own_entity, row + own_entity * shape.entity_size);
          });
    }
    const int entity_values = shape.entity_count * shape.entity_size;
    write_rows<T>(
        moment, {shoal::min(shape.agents, env_threads_), staged_stride<T>(), rank_, true}, entity_values,
        [&](Seat seat) { return args().io.groups[seat.group].observation_size - entity_values; }, [](StagedRow) {},
        [&](int id, T* row) { parts.rest(view_for(id), id, row); });
  }

  template <class T>
  __device__ void write_sparse_rows(Moment moment, const auto& parts, const auto& view_for) const {
    const SimShape& shape = args().shape;
    const int across = shoal::min(shape.sparse_threads, env_threads_), down = sparse_rows_at_once(shape, env_threads_);
    const int own_row = rank_ / across, own_part = rank_ - own_row * across;
    const auto clear = [&](StagedRow target) {
      if (stages_outputs()) {
        for (int i = threadIdx.x; i < blockDim.x * staging_stride_; i += blockDim.x) staging_[i] = 0;
      } else {
        for (int i = own_part; i < target.size; i += across) static_cast<T*>(target.to)[i] = T{};
      }
      __syncthreads();
    };
    write_rows<T>(
        moment, {down, shape.largest_observation, own_row, own_part == 0}, 0,
        [&](Seat seat) { return args().io.groups[seat.group].observation_size; }, clear,
        [&](int id, T* row) {
          parts.sparse(view_for(id), id, {own_part, across}, row);
        });
  }

  /// How the observations of an environment's agents are staged, `count` at a time.
  struct RowPlan {
    int count, stride;
    int own;     // the row that this thread works on, unless it is `count` or more
    bool leads;  // true for one thread of each row
  };

  /// The whole block calls this, to write `size_of(seat)` values of each observation, from its value `offset` on. Every
  /// thread calls `prepare` before a round of rows, and those that have a row then call `fill`.
  template <class T>
  __device__ void write_rows(Moment moment, RowPlan plan, int offset, const auto& size_of, const auto& prepare,
                             const auto& fill) const {
    const int row = local_env_ * plan.count + plan.own;
    const bool has_row = local_env_ < launch_.envs_per_block && plan.own < plan.count;
#pragma unroll 1
    for (int first = 0; first < args().shape.agents; first += plan.count) {
      const int id = first + plan.own;
      const bool writes = has_row && selected_ && id < args().shape.agents;
      StagedRow target{};
      if (writes) target = {view_.template observation<T>(view_.seat(id), moment) + offset, size_of(view_.seat(id))};
      prepare(target);
      if (writes) fill(id, stages_outputs() ? staged<T>() + row * plan.stride : static_cast<T*>(target.to));
      if (stages_outputs() && has_row && plan.leads) staged_rows_[row] = target;
      __syncthreads();
      if (stages_outputs()) flush_rows<T>(launch_.envs_per_block * plan.count, plan.stride);
    }
  }

  /// Each warp takes whole rows.
  template <class T>
  __device__ void flush_rows(int rows, int stride) const {
#pragma unroll 1
    for (int row = threadIdx.x / 32; row < rows; row += blockDim.x / 32)
      write_run(staged<T>() + row * stride, staged_rows_[row]);
    __syncthreads();
  }

  __device__ std::uint8_t* mask_of(Seat seat, Moment moment) const {
    const GroupIo& io = args().io.groups[seat.group];
    return io.masks[moment] + (static_cast<std::size_t>(view_.env()) * io.row_stride + seat.slot) * io.heads.total;
  }

  __device__ void write_masks(const std::uint8_t* staged, int stride, Moment moment) const {
    for (int first = 0; first < args().shape.agents; first += env_threads_) {
      const bool observes = selected_ && first + rank_ < args().shape.agents;
      const Seat seat = view_.seat(observes ? first + rank_ : 0);
      const GroupIo& io = args().io.groups[seat.group];
      copy_rows(staged + first * stride, stride, args().shape.largest_mask, mask_of(seat, moment),
                observes && io.masks[moment] != nullptr ? io.heads.total : 0);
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
      staged += local_env_ * size;
      for (int i = rank_; i < size; i += env_threads_) global_state_of(view_.env(), moment)[i] = staged[i];
    }
  }

  int local_env_;
  int* first_state_;
  StateView view_;
  const SimLaunch& launch_;
  int env_threads_;
  int rank_;
  int staging_stride_;
  StagedRow* staged_rows_;
  float* staging_;
  bool has_env_;
  bool selected_;
};

/// The whole block calls `visit(in_global, in_shared)` with both places of each kept word of its environments. A run of
/// kept words is [env][word] in global memory.
__device__ __forceinline__ void for_kept_words(const SimArgs& args, const SimLaunch& launch, const auto& visit) {
  const KeptWords& kept = args.shape.kept;
  const int envs = launch.envs_per_block;
  int* tile = args.state + static_cast<std::size_t>(blockIdx.x) * envs * args.shape.state_words;
#pragma unroll 1
  for (int run = 0; run < kept.runs; ++run) {
    const int begin = kept.begin[run], size = kept.end[run] - begin;
    const unsigned reciprocal =
        INT_MAX / static_cast<unsigned>(shoal::max(size, 1)) + 1;  // 2^31 / size, exact for a staged index
#pragma unroll 4
    for (int i = threadIdx.x; i < size * envs; i += blockDim.x)
      visit(tile + (begin * envs + i),
            begin + i + static_cast<int>(__umulhi(2 * i, reciprocal)) * (launch.state_stride - size));
  }
}

// The whole block calls these two, before and after its work on the state in `shared`.

__device__ __forceinline__ void stage_state(const SimArgs& args, const SimLaunch& launch, int* shared) {
  for_kept_words(args, launch, [&](const int* kept, int index) { shared[launch.row_words + index] = __ldg(kept); });
  __syncthreads();
  CudaExecutor<true>(args, launch, shared).for_each(args.shape.agents, [&](const auto& view, int id) {
    StateAccess(view, id).set(args.shape.fields.reward, 0.f);  // as it is between steps
  });
}

__device__ __forceinline__ void keep_state(const SimArgs& args, const SimLaunch& launch, const int* shared) {
  for_kept_words(args, launch, [&](int* kept, int index) { *kept = shared[launch.row_words + index]; });
}

template <bool kStagesState>
__device__ __forceinline__ void run_block(const auto& envs, const SimArgs& args, const SimLaunch& launch) {
  extern __shared__ __align__(alignof(StagedRow)) int environment_staging[];
  if constexpr (kStagesState) stage_state(args, launch, environment_staging);
  CudaExecutor<kStagesState> executor(args, launch, environment_staging);
  run_operation(envs, executor);
  if constexpr (kStagesState) keep_state(args, launch, environment_staging);
}

template <class Env, bool kStagesState>
__global__ void __launch_bounds__(kMaxSimThreads, 2)
    environment_kernel(const __grid_constant__ Env env, const __grid_constant__ SimArgs args,
                       const __grid_constant__ SimLaunch launch) {
  run_block<kStagesState>(FixedEnv<Env>{env}, args, launch);
}

template <class Env, bool kStagesState>
__global__ void __launch_bounds__(kMaxSimThreads, 2) environment_copies_kernel(const SimCall* __restrict__ calls) {
  const SimCall& call = calls[blockIdx.z];
  __builtin_assume(__isGlobal(call.variants));
  run_block<kStagesState>(EnvVariants<Env>{static_cast<const Env*>(call.variants)}, call.args, call.launch);
}

template <class Env>
int run_on_cuda(const void* env, const SimCall& first, const SimCall* calls, int copies, void* stream) {
  const SimLaunch& launch = first.launch;
  const auto run = [&](auto kernel, const auto&... arguments) {
    const cudaError_t status =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kMaxSimSharedBytes);
    if (status != cudaSuccess) return status;
    kernel<<<dim3(launch.blocks, 1, copies), launch.threads, sizeof(int) * launch.shared_words(),
             static_cast<cudaStream_t>(stream)>>>(arguments...);
    return cudaGetLastError();
  };
  const bool stages = launch.staged_words > 0;
  if (calls != nullptr)
    return run(stages ? environment_copies_kernel<Env, true> : environment_copies_kernel<Env, false>, calls);
  return run(stages ? environment_kernel<Env, true> : environment_kernel<Env, false>, *static_cast<const Env*>(env),
             first.args, launch);
}

}  // namespace shoal::detail
