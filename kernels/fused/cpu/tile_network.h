// Multilayer perceptrons on the CPU, a tile of samples at a time.
#pragma once

#include "kernels/device/cpu/cpu_device.h"
#include "kernels/fused/cpu/tile.h"
#include "kernels/nn/network.h"

namespace shoal::kernels::cpu {

/// Calls `visit(rows)` with the active rows of the range, a tile at a time.
void for_active_tiles(IndexRange range, const std::uint8_t* active, const auto& visit) {
  std::array<int, kTileSamples> rows{};
  std::size_t count = 0;
  for (int row = range.begin; row < range.end; ++row) {
    rows[count] = row;
    count += active[row];
    if (count == kTileSamples || (row + 1 == range.end && count > 0))
      visit(std::span(rows.data(), std::exchange(count, 0)));
  }
}

/// Up to kLanes consecutive samples of a tile. Spare lanes repeat the last.
struct TileLanes {
  Outputs<detail::FloatLanes, kTileSamples / kLanes> outputs;
  detail::IntLanes rows;
  int count;
};

void for_lanes(float* outputs, std::span<const int> rows, const auto& visit) {
  detail::vectorized([&] {
    const int size = static_cast<int>(rows.size());
    for (int first = 0; first < size; first += kLanes) {
      visit(TileLanes{{reinterpret_cast<detail::FloatLanes*>(outputs + first)},
                      detail::per_lane([&](int lane) { return rows[std::min(first + lane, size - 1)]; }),
                      std::min(kLanes, size - first)});
    }
  });
}

/// The samples of a TileLanes, with the interface that a loss reads (see nn/loss.h).
template <class Record>
struct SampleLanes {
  SampleLanes(const Rollout& rollout, const TileLanes& lanes)
      : experience(rollout),
        rows(lanes.rows),
        live(detail::kLaneIndex < lanes.count ? splat<detail::FloatLanes>(1.f) : detail::FloatLanes{}) {}

  template <class T>
  auto get(T Record::*field) const {
    return detail::per_lane([&](int lane) { return experience.records.at<Record>(rows[lane]).*field; });
  }
  detail::IntLanes action(int value) const {
    return detail::per_lane([&](int lane) { return experience.action(rows[lane], value); });
  }

  const Rollout& experience;
  detail::IntLanes rows;
  detail::FloatLanes live;
};

class TileNetwork final : public Network {
 public:
  TileNetwork(Backend backend, ModelView model, NetworkLoad load)
      : Network(backend, model, load),
        threads_(threads_of(backend)),
        layout_(shape_),
        sums_(backend, load.minibatch_size > 0 ? layout_.size + kLossTerms : 0),
        slices_(backend, layout_.size, load.minibatch_size / kSliceSamples) {
    tiles_.reserve(threads_);
    for (int thread = 0; thread < threads_; ++thread)
      tiles_.emplace_back(backend, layout_, shape_.widest, model.parameters.values);
  }

  std::string description() const override { return "vector kernels on tiles, fp32"; }

  void act(const ActBatch& batch) override {
    const Inputs inputs(shape_, kActor, model_.normalizer, batch.observations);
    parallel_ranges(threads_, batch.rows(), kTileSamples / 2, [&](IndexRange range, int thread) {
      for_active_tiles(range, batch.active, [&](std::span<const int> rows) {
        float* logits = masked_logits(tiles_[thread].forward(kActor, inputs, rows), rows, batch.masks);
        for_lanes(logits, rows, [&](const TileLanes& lanes) {
          const auto scatter = [&](auto* array, std::size_t stride, auto values) {
            for (int lane = 0; lane < lanes.count; ++lane) array[lanes.rows[lane] * stride] = values[lane];
          };
          choose(batch, lanes.rows, lanes.outputs, shape_.deterministic(), scatter);
        });
      });
    });
  }

  void estimate_values(const Rollout& rollout) override {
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

  void compute_gradient(const Rollout& rollout, const Minibatch& minibatch, const auto& loss, float* gradient) {
    const IndexRange range = minibatch.range();
    if (range.size() == 0) return void(std::fill_n(gradient, shape_.parameters() + kLossTerms, 0.f));
    const std::span<const int> samples(minibatch.order + range.begin, range.size());
    const int tiles = divide_up(range.size(), kTileSamples);
    const int slices = slice_count(range.size(), kSliceSamples, slices_.most());
    // Actor and critic are separate items, so even one slice occupies two threads.
    parallel_for(threads_, shape_.net_count() * slices, [&](int item, int thread) {
      const int slice = item % slices;
      sum_slice(item / slices, tiles_[thread], rollout, loss, samples, even_part(tiles, slice, slices),
                slices_.sums(slice, sums_.data()));
    });
    slices_.add_up(threads_, slices, layout_.size + kLossTerms, sums_.data());
    parallel_for(threads_, shape_.net_count(), [&](int net, int) { layout_.unpack(net, sums_.data(), gradient); });
    std::copy_n(sums_.data() + layout_.size, kLossTerms, gradient + shape_.parameters());
  }

 private:
  static constexpr int kSliceSamples = 4 * kTileSamples;

  /// Applies the action masks, and returns where the actor's logits start in `outputs`.
  float* masked_logits(float* outputs, std::span<const int> rows, const std::uint8_t* masks) const {
    float* logits = outputs + std::ptrdiff_t{kTileSamples} * shape_.first_action_output();
    for (std::size_t i = 0; i < rows.size() && masks != nullptr; ++i)
      apply_mask(Outputs<float, kTileSamples>{logits + i}, shape_.heads,
                 masks + static_cast<std::size_t>(rows[i]) * shape_.heads.total);
    return logits;
  }

  /// Writes a net's transposed gradient and loss terms over some tiles of the samples.
  template <class Loss>
  void sum_slice(int net, Tile& tile, const Rollout& rollout, const Loss& shared, std::span<const int> samples,
                 IndexRange tiles, float* gradient) const {
    using Samples = SampleLanes<typename Loss::Record>;
    const Inputs inputs(shape_, net, model_.normalizer, rollout);
    const auto loss = shared.resolved();
    LossSums<detail::FloatLanes> sums;
    for (int index = tiles.begin; index < tiles.end; ++index) {
      const auto rest = samples.subspan(static_cast<std::size_t>(index) * kTileSamples);
      const auto rows = rest.first(std::min<std::size_t>(rest.size(), kTileSamples));
      for (const std::size_t row : rows) {
        __builtin_prefetch(&rollout.records.at(row));
        if (net == kActor && rollout.action_size > 1) __builtin_prefetch(rollout.actions + row * rollout.action_size);
      }
      float* outputs = tile.forward(net, inputs, rows);
      if (net == kActor) {
        for_lanes(masked_logits(outputs, rows, rollout.masks), rows,
                  [&](const TileLanes& lanes) { loss.actor(lanes.outputs, Samples(rollout, lanes), sums); });
      }
      if (net == shape_.value_net()) {
        for_lanes(outputs, rows, [&](const TileLanes& lanes) {
          lanes.outputs[0] = loss.critic(lanes.outputs[0], Samples(rollout, lanes), sums);
        });
      }
      tile.backward(net, gradient, index > tiles.begin);
    }
    for (int term = 0; term < kLossTerms; ++term) {
      if (net == (term == kCriticTerm ? shape_.value_net() : kActor))
        gradient[layout_.size + term] = detail::sum_lanes(sums.terms[term]);
    }
  }

  int threads_;
  TileLayout layout_;
  Buffer<float> sums_;
  GradientSlices slices_;
  std::vector<Tile> tiles_;  // by thread
};

}  // namespace shoal::kernels::cpu
