#include "cpu/network.h"

#include <utility>

#include "cpu/optimizer.h"
#include "cpu/parallel.h"
#include "cpu/tile.h"

namespace shoal::kernels::cpu {
namespace {

using detail::FloatLanes;
using detail::IntLanes;
using detail::per_lane;
using detail::vectorized;

constexpr int kSliceSamples = 4 * kTileSamples;

/// Up to kLanes consecutive samples of a tile. Spare lanes repeat the last.
struct SampleLanes {
  Outputs<FloatLanes, kTileSamples / kLanes> outputs;
  IntLanes rows;
  int count;

  FloatLanes live() const { return detail::kLaneIndex < count ? splat<FloatLanes>(1.f) : FloatLanes{}; }

  template <class Read>
  auto gather(const Read& read) const {
    return per_lane([&](int lane) { return read(static_cast<std::size_t>(rows[lane])); });
  }
};

template <class Visit>
void for_lanes(float* outputs, std::span<const int> rows, const Visit& visit) {
  vectorized([&] {
    const int size = static_cast<int>(rows.size());
    for (int first = 0; first < size; first += kLanes) {
      visit(SampleLanes{{reinterpret_cast<FloatLanes*>(outputs + first)},
                        per_lane([&](int lane) { return rows[std::min(first + lane, size - 1)]; }),
                        std::min(kLanes, size - first)});
    }
  });
}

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

class CpuNetwork final : public Network {
 public:
  CpuNetwork(Backend& backend, int threads, NetworkShape shape, ModelView model, NetworkLoad load)
      : Network(backend, load),
        threads_(threads),
        shape_(std::move(shape)),
        normalizer_(model.normalizer),
        layout_(shape_),
        sums_(backend, load.minibatch_size > 0 ? layout_.size() + kLossTerms : 0),
        slices_(backend, layout_.size(), load.minibatch_size / kSliceSamples) {
    tiles_.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) tiles_.emplace_back(backend, shape_, model.parameters);
  }

  std::string description() const override { return "vector kernels, fp32"; }
  void parameters_changed() override {}

  void act(const ActBatch& batch) override {
    const Inputs inputs(shape_, kActor, normalizer_, batch.observations);
    parallel_ranges(threads_, batch.rows(), kTileSamples / 2, [&](IndexRange range, int thread) {
      for_active_tiles(range, batch.active, [&](std::span<const int> rows) {
        float* outputs = action_outputs(tiles_[thread].forward(kActor, inputs, rows));
        mask_logits(outputs, rows, batch.masks);
        for_lanes(outputs, rows, [&](const SampleLanes& samples) { choose(batch, samples); });
      });
    });
  }

  void estimate_values(const RolloutView& rollout) override {
    const Inputs inputs(shape_, shape_.value_net(), normalizer_, rollout);
    const int count = rollout.observation_count();
    parallel_for(threads_, divide_up(count, kSliceSamples), [&](int slice, int thread) {
      const int first = slice * kSliceSamples;
      for_active_tiles({first, std::min(first + kSliceSamples, count)}, rollout.active, [&](std::span<const int> rows) {
        const float* values = tiles_[thread].forward(shape_.value_net(), inputs, rows);
        for (std::size_t i = 0; i < rows.size(); ++i) rollout.values[rows[i]] = values[i];
      });
    });
  }

  void compute_gradient(const RolloutView& rollout, const Minibatch& minibatch, float* gradient) override {
    const IndexRange range = minibatch.range();
    if (range.size() == 0) {
      std::fill_n(gradient, shape_.parameters + kLossTerms, 0.f);
      return;
    }
    const PpoLoss loss(minibatch);
    const std::span<const int> samples(minibatch.order + range.begin, range.size());
    const int tiles = divide_up(range.size(), kTileSamples);
    const int slices = slice_count(range.size(), kSliceSamples, slices_.most());
    // Actor and critic are separate items, so even one slice occupies two threads.
    parallel_for(threads_, shape_.nets() * slices, [&](int item, int thread) {
      const int slice = item % slices;

      sum_slice(item < slices ? kActor : kCritic, tiles_[thread], rollout, loss, samples,
                even_part(tiles, slice, slices), slices_.sums(slice, sums_.data()));
    });
    slices_.add_up(threads_, slices, layout_.size() + kLossTerms, sums_.data());
    parallel_for(threads_, shape_.nets(),
                 [&](int net, int) { layout_.unpack(static_cast<Net>(net), sums_.data(), gradient); });
    std::copy_n(sums_.data() + layout_.size(), kLossTerms, gradient + shape_.parameters);
  }

  void optimize(const AdamStep& step) override { take_adam_step(threads_, step); }

 private:
  float* action_outputs(float* outputs) const {
    return outputs + std::ptrdiff_t{kTileSamples} * shape_.first_action_output();
  }

  void mask_logits(float* logits, std::span<const int> rows, const std::uint8_t* masks) const {
    if (masks == nullptr) return;
    const int total = shape_.heads.total;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      apply_mask(Outputs<float, kTileSamples>{logits + i}, shape_.heads,
                 masks + static_cast<std::size_t>(rows[i]) * total);
    }
  }

  void choose(const ActBatch& batch, const SampleLanes& samples) const {
    batch.choose(samples.rows, samples.outputs, shape_.deterministic(),
                 [&](auto* array, std::size_t stride, auto values) {
                   for (int lane = 0; lane < samples.count; ++lane) array[samples.rows[lane] * stride] = values[lane];
                 });
  }

  /// Writes `net`'s transposed gradient and loss terms over some tiles of the samples.
  void sum_slice(Net net, Tile& tile, const RolloutView& rollout, const PpoLoss& loss, std::span<const int> samples,
                 IndexRange tiles, float* gradient) const {
    const Inputs inputs(shape_, net, normalizer_, rollout);
    const int action_size = rollout.action_size;
    LossSums<FloatLanes> sums;
    for (int index = tiles.begin; index < tiles.end; ++index) {
      const auto rest = samples.subspan(static_cast<std::size_t>(index) * kTileSamples);
      const auto rows = rest.first(std::min<std::size_t>(rest.size(), kTileSamples));
      for (const std::size_t row : rows) {
        __builtin_prefetch(&rollout.records[row]);
        if (net == kActor && action_size > 1) __builtin_prefetch(rollout.actions + row * action_size);
      }
      float* outputs = tile.forward(net, inputs, rows);
      if (net == kActor) {
        mask_logits(action_outputs(outputs), rows, rollout.masks);
        for_lanes(action_outputs(outputs), rows, [&](const SampleLanes& lanes) {
          const auto action = [&](int head) {
            return lanes.gather([&](std::size_t row) {
              return head == 0 ? rollout.records[row].first_action : rollout.action(row, head);
            });
          };
          loss.actor(lanes.outputs, shape_.heads, action_size, action,
                     lanes.gather([&](std::size_t row) { return rollout.records[row].log_prob; }),
                     lanes.gather([&](std::size_t row) { return rollout.records[row].advantage; }), lanes.live(), sums);
        });
      }
      if (net == shape_.value_net()) {
        for_lanes(outputs, rows, [&](const SampleLanes& lanes) {
          const FloatLanes targets = lanes.gather([&](std::size_t row) { return rollout.records[row].value_target; });
          lanes.outputs[0] = loss.critic(lanes.outputs[0], targets, lanes.live(), sums);
        });
      }
      tile.backward(net, layout_, gradient, index > tiles.begin);
    }
    for (int term = 0; term < kLossTerms; ++term) {
      if (net == (term == kValueLoss ? shape_.value_net() : kActor))
        gradient[layout_.size() + term] = detail::sum_lanes(sums.terms[term]);
    }
  }

  int threads_;
  NetworkShape shape_;
  Normalizer normalizer_;
  TransposedGradient layout_;
  Buffer<float> sums_;
  GradientSlices slices_;
  std::vector<Tile> tiles_;  // by thread
};

}  // namespace

std::unique_ptr<Network> make_network(Backend& backend, int threads, const NetworkShape& shape, ModelView model,
                                      NetworkLoad load) {
  return std::make_unique<CpuNetwork>(backend, threads, shape, model, load);
}

}  // namespace shoal::kernels::cpu
