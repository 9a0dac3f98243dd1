// Multilayer perceptrons on the CPU, a tile of samples at a time.
#pragma once

#include "kernels/device/cpu/cpu_device.h"
#include "kernels/fused/cpu/tile.h"
#include "kernels/nn/network.h"

namespace shoal::kernels::cpu {

/// Calls `visit(rows)`, a tile at a time, with each `row_at(index)` over the range that passes `is_wanted`.
void for_tiles(IndexRange range, const auto& row_at, const auto& is_wanted, const auto& visit) {
  std::array<int, kTileSamples> rows{};
  std::size_t count = 0;
  for (int index = range.begin; index < range.end; ++index) {
    rows[count] = row_at(index);
    count += is_wanted(rows[count]) ? 1 : 0;
    if (count == kTileSamples || (index + 1 == range.end && count > 0))
      visit(std::span<const int>(rows.data(), std::exchange(count, 0)));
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
        may_round_(backend.queue.may_round()),
        layout_(shape_),
        sums_(backend, load.minibatch_size > 0 ? layout_.size + kLossTerms : 0),
        slices_(backend, layout_.size, load.minibatch_size / kSliceSamples) {
    tiles_.reserve(threads_);
    for (int thread = 0; thread < threads_; ++thread)
      tiles_.emplace_back(backend, layout_, shape_.widest, model.parameters.values);
  }

  std::string description() const override {
    return may_round_ ? "vector kernels on tiles, bf16" : "vector kernels on tiles, fp32";
  }

  void act(const ActBatch& batch) override {
    const Inputs inputs(shape_, kActor, model_.normalizer, batch.observations);
    const bool is_listed = batch.playing != nullptr;
    const std::vector<int> listed = flagged_rows(batch.active, is_listed ? batch.rows() : 0);
    const int count = is_listed ? static_cast<int>(listed.size()) : batch.rows();
    if (count == 0) return;
    forget_weights();
    parallel_ranges(threads_, count, kTileSamples / 2, [&](IndexRange range, int thread) {
      const auto row_at = [&](int index) { return is_listed ? listed[index] : index; };
      const auto is_active = [&](int row) { return batch.active[row] != 0; };
      for_outputs(kActor, tiles_[thread], inputs, range, row_at, is_active, batch.masks,
                  [&](float* outputs, std::span<const int> rows, bool) {
                    if (shape_.shared_layers && batch.values != nullptr) store_values(outputs, rows, batch.values);
                    for_lanes(masked_logits(outputs, rows, batch.masks), rows, [&](const TileLanes& lanes) {
                      const auto scatter = [&](auto* array, std::size_t stride, auto values) {
                        for (int lane = 0; lane < lanes.count; ++lane) array[lanes.rows[lane] * stride] = values[lane];
                      };
                      choose(batch, lanes.rows, lanes.outputs, shape_.action_rule(), scatter);
                    });
                  });
    });
  }

  void estimate_values(const Rollout& rollout) override {
    const Inputs inputs(shape_, shape_.value_net(), model_.normalizer, rollout);
    const int count = rollout.observation_count();
    forget_weights();
    // Shared layers gave values while they acted, except to the agents that waited on the first step.
    const IndexRange known{load_.has_turns() ? rollout.rows : 0, shape_.shared_layers ? rollout.sample_count() : 0};
    parallel_for(threads_, divide_up(count, kSliceSamples), [&](int slice, int thread) {
      const int first = slice * kSliceSamples;
      const auto is_wanted = [&](int row) {
        return rollout.active[row] != 0 && (row < known.begin || row >= known.end);
      };
      for_tiles({first, std::min(first + kSliceSamples, count)}, std::identity{}, is_wanted,
                [&](std::span<const int> rows) {
                  store_values(tiles_[thread].forward(shape_.value_net(), inputs, rows), rows, rollout.values);
                });
    });
  }

  void compute_gradient(const Rollout& rollout, const Minibatch& minibatch, const auto& loss, float* gradient) {
    const IndexRange range = minibatch.range();
    if (range.size() == 0) return void(std::fill_n(gradient, shape_.parameters() + kLossTerms, 0.f));
    const std::span<const int> samples(minibatch.order + range.begin, range.size());
    const int tiles = divide_up(range.size(), kTileSamples);
    const int slices = slice_count(range.size(), kSliceSamples, slices_.most());
    forget_weights();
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

  void forget_weights() { std::ranges::for_each(tiles_, &Tile::forget_weights); }

  static void store_values(const float* outputs, std::span<const int> rows, float* values) {
    for (std::size_t i = 0; i < rows.size(); ++i) values[rows[i]] = outputs[i];
  }

  /// Calls `visit(outputs, rows, is_computed)` for the tiles that `for_tiles` makes. An actor is not run for rows that
  /// have no choice: they get tiles of their own, with outputs of 0.
  void for_outputs(int net, Tile& tile, const Inputs& inputs, IndexRange range, const auto& row_at,
                   const auto& is_wanted, const std::uint8_t* masks, const auto& visit) const {
    const auto run = [&](std::span<const int> rows) { visit(tile.forward(net, inputs, rows), rows, true); };
    if (net == shape_.value_net() || masks == nullptr) return for_tiles(range, row_at, is_wanted, run);
    const auto chooses = [&](std::size_t row) { return has_choice(shape_.heads, masks + row * shape_.heads.total); };
    for_tiles(
        range, row_at, [&](int row) { return is_wanted(row) && chooses(row); }, run);
    for_tiles(
        range, row_at, [&](int row) { return is_wanted(row) && !chooses(row); },
        [&](std::span<const int> rows) { visit(tile.zero_outputs(net), rows, false); });
  }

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
    const IndexRange range{tiles.begin * kTileSamples, std::min<int>(tiles.end * kTileSamples, std::ssize(samples))};
    const auto fetch = [&](int index) {
      const std::size_t row = samples[index];
      __builtin_prefetch(&rollout.records.at(row));
      if (net == kActor && rollout.action_size > 1) __builtin_prefetch(rollout.actions + row * rollout.action_size);
      return samples[index];
    };
    bool has_gradient = false;
    for_outputs(
        net, tile, inputs, range, fetch, [](int) { return true; }, rollout.masks,
        [&](float* outputs, std::span<const int> rows, bool is_computed) {
          if (net == kActor) {
            for_lanes(masked_logits(outputs, rows, rollout.masks), rows,
                      [&](const TileLanes& lanes) { loss.actor(lanes.outputs, Samples(rollout, lanes), sums); });
          }
          if (net == shape_.value_net()) {
            for_lanes(outputs, rows, [&](const TileLanes& lanes) {
              lanes.outputs[0] = loss.critic(lanes.outputs[0], Samples(rollout, lanes), sums);
            });
          }
          if (is_computed) tile.backward(net, gradient, std::exchange(has_gradient, true));
        });
    if (!has_gradient) layout_.clear(net, gradient);
    for (int term = 0; term < kLossTerms; ++term) {
      if (net == (term == kCriticTerm ? shape_.value_net() : kActor))
        gradient[layout_.size + term] = detail::sum_lanes(sums.terms[term]);
    }
  }

  int threads_;
  bool may_round_;
  TileLayout layout_;
  Buffer<float> sums_;
  GradientSlices slices_;
  std::vector<Tile> tiles_;  // by thread
};

}  // namespace shoal::kernels::cpu
