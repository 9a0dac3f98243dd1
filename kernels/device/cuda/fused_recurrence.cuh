// Launches the kernels of recurrence_kernel.cuh.
#pragma once

#include "kernels/device/cuda/elementwise.h"
#include "kernels/device/cuda/recurrence_kernel.cuh"

namespace shoal::kernels::cuda {

inline bool can_fuse_recurrence(const CudaQueue& queue, int units) {
  return units <= kMostFusedUnits && may_multiply_in_bf16(queue);
}

template <class Cell, class T>
class FusedRecurrence {
 public:
  FusedRecurrence(const CudaQueue& queue, const Recurrence<Cell, T>& arrays, std::uint32_t* packed)
      : queue_(queue), arrays_(arrays), packed_{packed, Cell::kGates, arrays.size} {}

  void forward(const float* weights) const {
    launch(queue_, grid_for(queue_, packed_.pairs()), PackWeightsKernel{packed_, weights});
    with_tiling(1, [&]<class Tiling>(Tiling, const Grid& grid, int block_rows) {
      launch(queue_, grid, RecurrenceKernel<Tiling, Cell, T>{arrays_, packed_, block_rows});
    });
  }

  void backward(const RecurrenceGradients<T>& gradients) const {
    with_tiling(Cell::kGates, [&]<class Tiling>(Tiling, const Grid& grid, int block_rows) {
      launch(queue_, grid,
             RecurrenceBackwardKernel<Tiling, Cell, T>{arrays_, packed_, block_rows, gradients.y, gradients.scratch});
      if (gradients.input_biases == nullptr) return;
      const int blocks = static_cast<int>(grid.blocks.x), size = Cell::kGates * arrays_.size;
      sum_partials(queue_, gradients.scratch, blocks, size, gradients.input_biases, true);
      sum_partials(queue_, gradients.scratch + blocks * size, blocks, size, gradients.hidden_biases, true);
    });
  }

 private:
  /// Fewer rows make a step shorter, so a small batch is spread out. A large one fills the card a whole number of
  /// times.
  void with_tiling(int factor_parts, const auto& visit) const {
    const auto plan = [&]<class Tiling>(Tiling tiling) {
      const int rows = plan_block_rows(arrays_.rows, 4, 4 * Tiling::kQuads, queue_.multiprocessors_for_branch());
      const std::size_t shared_bytes = 2 * sizeof(Bf16) * Tiling::factor_size(factor_parts * packed_.depth());
      visit(tiling, Grid{dim3(divide_up(arrays_.rows, rows)), dim3(packed_.warps() * kWarp), shared_bytes}, rows);
    };
    constexpr int kMostQuads = (Cell::kGates <= 3 ? 8 : 4) / static_cast<int>(sizeof(T));  // as the registers allow
    const int quads = divide_up(arrays_.rows, 4 * queue_.multiprocessors_for_branch());
    if (arrays_.size > kMostResidentUnits) return plan(RecurrenceTiling<2, false>{});
    if (quads == 1) return plan(RecurrenceTiling<1, true>{});
    if (quads == 2) return plan(RecurrenceTiling<std::min(kMostQuads, 2), true>{});
    plan(RecurrenceTiling<kMostQuads, true>{});
  }

  const CudaQueue& queue_;
  Recurrence<Cell, T> arrays_;
  PackedWeights packed_;
};

}  // namespace shoal::kernels::cuda
