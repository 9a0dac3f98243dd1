#include "kernels/fused/cpu/tile_network.h"

namespace shoal::kernels::cpu {
namespace {

/// Calls `visit(rows)` with the active rows of the range, a tile at a time.
template <class Visit>
void for_active_tiles(IndexRange range, const std::uint8_t* active, const Visit& visit) {
  std::array<int, kTileSamples> rows{};
  std::size_t count = 0;
  for (int row = range.begin; row < range.end; ++row) {
    rows[count] = row;
    count += active[row];
    if (count == kTileSamples || (row + 1 == range.end && count > 0))
      visit(std::span(rows.data(), std::exchange(count, 0)));
  }
}

}  // namespace

TileNetwork::TileNetwork(Backend backend, ModelView model, NetworkLoad load)
    : Network(backend, model, load),
      threads_(threads_of(backend)),
      layout_(shape_),
      sums_(backend, load.minibatch_size > 0 ? layout_.size() + kLossTerms : 0),
      slices_(backend, layout_.size(), load.minibatch_size / kSliceSamples) {
  tiles_.reserve(threads_);
  for (int thread = 0; thread < threads_; ++thread) tiles_.emplace_back(backend, shape_, model.parameters.values);
}

void TileNetwork::act(const ActBatch& batch) {
  const Inputs inputs(shape_, kActor, model_.normalizer, batch.observations);
  parallel_ranges(threads_, batch.rows(), kTileSamples / 2, [&](IndexRange range, int thread) {
    for_active_tiles(range, batch.active, [&](std::span<const int> rows) {
      float* logits = masked_logits(tiles_[thread].forward(kActor, inputs, rows), rows, batch.masks);
      for_lanes(logits, rows, [&](const TileLanes& lanes) {
        choose(batch, lanes.rows, lanes.outputs, shape_.deterministic(),
               [&](auto* array, std::size_t stride, auto values) {
                 for (int lane = 0; lane < lanes.count; ++lane) array[lanes.rows[lane] * stride] = values[lane];
               });
      });
    });
  });
}

void TileNetwork::estimate_values(const Rollout& rollout) {
  const Inputs inputs(shape_, shape_.value_net(), model_.normalizer, rollout);
  const int count = rollout.observation_count();
  parallel_for(threads_, divide_up(count, kSliceSamples), [&](int slice, int thread) {
    const int first = slice * kSliceSamples;
    for_active_tiles({first, std::min(first + kSliceSamples, count)}, rollout.active, [&](std::span<const int> rows) {
      const float* values = tiles_[thread].forward(shape_.value_net(), inputs, rows);
      for (std::size_t i = 0; i < rows.size(); ++i) rollout.values[rows[i]] = values[i];
    });
  });
}

float* TileNetwork::masked_logits(float* outputs, std::span<const int> rows, const std::uint8_t* masks) const {
  float* logits = outputs + std::ptrdiff_t{kTileSamples} * shape_.first_action_output();
  for (std::size_t i = 0; i < rows.size() && masks != nullptr; ++i)
    apply_mask(Outputs<float, kTileSamples>{logits + i}, shape_.heads,
               masks + static_cast<std::size_t>(rows[i]) * shape_.heads.total);
  return logits;
}

}  // namespace shoal::kernels::cpu
