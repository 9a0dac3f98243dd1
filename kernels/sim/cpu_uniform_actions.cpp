// In a small environment, drawing an action costs as much as taking it, unless many are drawn side by side.
#include "kernels/device/cpu/targets.h"
#include "kernels/sim/simulator.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sim/cpu_uniform_actions.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shoal::kernels::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// Replaces [4][count] counters by `detail::philox` of them. `count` is a multiple of 16.
void philox_kernel(std::uint64_t key, std::uint32_t* words, std::size_t count) {
#if HWY_TARGET == HWY_SCALAR
  for (auto* x = reinterpret_cast<int*>(words); x < reinterpret_cast<int*>(words) + count; ++x) {
    const auto [a, b, c, d] = detail::philox(key, {x[0], x[count], x[2 * count], x[3 * count]});
    x[0] = a, x[count] = b, x[2 * count] = c, x[3 * count] = d;
  }
#else
  // Widening multiplies read every other lane, so even and odd lanes are processed apart, as low halves of 64 bits.
  const hn::CappedTag<std::uint32_t, 16> d;
  const hn::Repartition<std::uint64_t, decltype(d)> pairs;
  using Vector = hn::Vec<decltype(d)>;
  const auto high = [&](Vector x) HWY_ATTR { return hn::BitCast(d, hn::ShiftRight<32>(hn::BitCast(pairs, x))); };
  for (std::uint32_t* at = words; at < words + count; at += hn::Lanes(d)) {
    Vector halves[2][4];
    for (std::size_t word = 0; word < 4; ++word)
      halves[1][word] = high(halves[0][word] = hn::LoadU(d, at + word * count));
    SHOAL_UNROLL
    for (std::uint32_t round = 0; round < detail::kPhiloxRounds; ++round) {
      const Vector key_low = hn::Set(d, static_cast<std::uint32_t>(key) + round * detail::kPhiloxLowStep);
      const Vector key_high = hn::Set(d, static_cast<std::uint32_t>(key >> 32) + round * detail::kPhiloxHighStep);
      SHOAL_UNROLL
      for (auto& x : halves) {
        const Vector first = hn::BitCast(d, hn::MulEven(x[0], hn::Set(d, detail::kPhiloxFirstFactor)));
        const Vector second = hn::BitCast(d, hn::MulEven(x[2], hn::Set(d, detail::kPhiloxSecondFactor)));
        x[0] = hn::Xor(high(second), hn::Xor(x[1], key_low));
        x[2] = hn::Xor(high(first), hn::Xor(x[3], key_high));
        x[1] = second;
        x[3] = first;
      }
    }
    for (std::size_t word = 0; word < 4; ++word) {
      const Vector odd = hn::BitCast(d, hn::ShiftLeft<32>(hn::BitCast(pairs, halves[1][word])));
      hn::StoreU(hn::OddEven(odd, halves[0][word]), d, at + word * count);
    }
  }
#endif
}

}  // namespace shoal::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shoal::kernels::cpu {

HWY_EXPORT(philox_kernel);

namespace {

using detail::IntLanes;

constexpr int kRun = 128;  // rows

/// Four draws for each row of a run.
struct Draws {
  void draw(const ActBatch& batch, int first_row, int block) {
    const IntLanes rows = detail::kLaneIndex + first_row % batch.agents;
    IntLanes env = detail::per_lane([&](int lane) { return rows[lane] / batch.agents; });
    IntLanes slot = rows - env * batch.agents;
    env += first_row / batch.agents;
    for (int vector = 0; vector < kRun / kLanes; ++vector) {
      const detail::Block<IntLanes> counter = batch.noise.stream(env, slot).counter(block);
      words[0][vector] = counter.a;
      words[1][vector] = counter.b;
      words[2][vector] = counter.c;
      words[3][vector] = counter.d;
      slot += kLanes % batch.agents;
      const IntLanes carries = slot >= batch.agents;  // -1 in the lanes whose slot wraps to the next environment
      env += kLanes / batch.agents - carries;
      slot -= carries & batch.agents;
    }
    HWY_DYNAMIC_DISPATCH(philox_kernel)(batch.noise.seed, reinterpret_cast<std::uint32_t*>(words), kRun);
  }

  detail::FloatLanes uniform(int index, int row) const {
    return RandomStream<IntLanes>::uniform_of(words[index % 4][row / kLanes]);
  }

  alignas(64) IntLanes words[4][kRun / kLanes];
};

void set_actions(const ActBatch& batch, IndexRange run, int index, int first_choice, const Draws& draws) {
  int row = run.begin;
  if (batch.action_size == 1 && batch.heads.count == 1 && batch.masks == nullptr) {
    for (; row + kLanes <= run.end; row += kLanes) {
      detail::store_lanes(&batch.action<int>(row, 0),
                          to_int(draws.uniform(0, row - run.begin) * to_float(batch.heads.total)));
    }
  }
  for (; row < run.end; row += kLanes) {
    const detail::FloatLanes values = draws.uniform(index, row - run.begin);
    for (int lane = 0; lane < std::min(kLanes, run.end - row); ++lane)
      batch.set_uniform(row + lane, index, first_choice, values[lane]);
  }
}

}  // namespace

void act_uniformly(const ActBatch& shared_batch, IndexRange rows) {
  detail::vectorized([batch = shared_batch, rows] {
    Draws draws;
    for (int first = rows.begin; first < rows.end; first += kRun) {
      for (int index = 0, first_choice = 0; index < batch.action_size; ++index) {
        if (index % 4 == 0) draws.draw(batch, first, index / 4);
        set_actions(batch, {first, std::min(first + kRun, rows.end)}, index, first_choice, draws);
        if (index < batch.heads.count) first_choice += batch.heads.sizes[index];
      }
    }
  });
}

}  // namespace shoal::kernels::cpu
#endif
