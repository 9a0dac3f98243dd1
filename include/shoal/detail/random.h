// Counter-based random numbers: a draw depends on what it is for, never on the thread or shard that makes it.
#pragma once

#include <shoal/math.h>

namespace shoal::detail {

template <class Word>
struct Block {
  Word a, b, c, d;
};

inline constexpr std::uint32_t kPhiloxRounds = 10;
inline constexpr std::uint32_t kPhiloxFirstFactor = 0xD2511F53, kPhiloxSecondFactor = 0xCD9E8D57;
inline constexpr std::uint32_t kPhiloxLowStep = 0x9E3779B9, kPhiloxHighStep = 0xBB67AE85;

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
SHOAL_FN Block<int> philox(std::uint64_t key, Block<int> counter) {
  Block<std::uint32_t> x{static_cast<std::uint32_t>(counter.a), static_cast<std::uint32_t>(counter.b),
                         static_cast<std::uint32_t>(counter.c), static_cast<std::uint32_t>(counter.d)};
  auto key_low = static_cast<std::uint32_t>(key);
  auto key_high = static_cast<std::uint32_t>(key >> 32);
  SHOAL_UNROLL
  for (std::uint32_t round = 0; round < kPhiloxRounds; ++round) {
    const std::uint64_t first = std::uint64_t{kPhiloxFirstFactor} * x.a;
    const std::uint64_t second = std::uint64_t{kPhiloxSecondFactor} * x.c;
    x = {static_cast<std::uint32_t>(second >> 32) ^ x.b ^ key_low, static_cast<std::uint32_t>(second),
         static_cast<std::uint32_t>(first >> 32) ^ x.d ^ key_high, static_cast<std::uint32_t>(first)};
    key_low += kPhiloxLowStep;
    key_high += kPhiloxHighStep;
  }
  return {static_cast<int>(x.a), static_cast<int>(x.b), static_cast<int>(x.c), static_cast<int>(x.d)};
}

#ifndef __CUDACC__
#ifdef __x86_64__
/// The widening multiply reads every other lane, so even and odd lanes are processed apart, as low halves of 64 bits.
__attribute__((target("avx2"))) inline void philox_avx2(std::uint64_t key, Block<IntLanes>& words) {
  using Pairs = std::uint64_t __attribute__((vector_size(4 * kLanes)));
  auto even = bit_cast<Block<Pairs>>(words);
  Block<Pairs> odd{even.a >> 32, even.b >> 32, even.c >> 32, even.d >> 32};
  SHOAL_UNROLL
  for (std::uint32_t round = 0; round < kPhiloxRounds; ++round) {
    SHOAL_UNROLL
    for (int half = 0; half < 2; ++half) {
      Block<Pairs>& x = half == 0 ? even : odd;
      const auto first = Pairs(__builtin_ia32_pmuludq256(IntLanes(x.a), IntLanes(Pairs{} + kPhiloxFirstFactor)));
      const auto second = Pairs(__builtin_ia32_pmuludq256(IntLanes(x.c), IntLanes(Pairs{} + kPhiloxSecondFactor)));
      x = {second >> 32 ^ x.b ^ (key + std::uint64_t{round} * kPhiloxLowStep), second,
           first >> 32 ^ x.d ^ ((key >> 32) + std::uint64_t{round} * kPhiloxHighStep), first};
    }
  }
  constexpr std::uint64_t kLow = 0xffffffff;
  words = {IntLanes((even.a & kLow) | odd.a << 32), IntLanes((even.b & kLow) | odd.b << 32),
           IntLanes((even.c & kLow) | odd.c << 32), IntLanes((even.d & kLow) | odd.d << 32)};
}
#endif

inline Block<IntLanes> philox(std::uint64_t key, Block<IntLanes> counter) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) {
    philox_avx2(key, counter);
    return counter;
  }
#endif
  int words[4][kLanes];  // as plain arrays, so that the compiler vectorises the widening multiplications
  memcpy(words, &counter, sizeof words);
  for (int lane = 0; lane < kLanes; ++lane) {
    const Block<int> x = philox(key, Block<int>{words[0][lane], words[1][lane], words[2][lane], words[3][lane]});
    words[0][lane] = x.a;
    words[1][lane] = x.b;
    words[2][lane] = x.c;
    words[3][lane] = x.d;
  }
  return bit_cast<Block<IntLanes>>(words);
}
#endif

enum class Purpose {
  kReset,
  kStep,
  kObserve,
  kSetup,
  kAction,
  kShuffle,
  kWeights,
  kStartPool,
  kReplay,
  kSmoothing,
  kThinning,
  kActorSample,
  kVariant,
  kOpponent,
  kScript
};

/// The draws of one item (an agent or entity, under 2^24) of one environment at one time, for one purpose.
/// `variant` (under 2^12) tells apart the phases or policies that draw for it. A stream holds 2^21 draws.
template <class Int>
class RandomStream {
 public:
  using Real = RealOf<Int>;

  SHOAL_FN RandomStream(std::uint64_t seed, Purpose purpose, int variant, Int env, Int item, Int time)
      : seed_(seed), counter_{env, time, item | (static_cast<int>(purpose) << 24), splat<Int>(variant)} {}

  /// The Philox counter that lies `block` blocks ahead. Each block gives four draws.
  SHOAL_FN Block<Int> counter(int block) const {
    return {counter_.a, counter_.b, counter_.c, counter_.d + (block << 12)};
  }
  SHOAL_FN static Real uniform_of(Int bits) { return to_float((bits >> 8) & 0xffffff) * 0x1p-24f; }

  SHOAL_FN Int bits() {
    if (drawn_++ % 4 == 0) {
      words_ = philox(seed_, counter_);
      counter_ = counter(1);
    }
    const Int next = words_.a;
    words_ = {words_.b, words_.c, words_.d, next};  // rotating, unlike indexing, keeps the words in registers
    return next;
  }

  /// In [0, 1).
  SHOAL_FN Real uniform() { return uniform_of(bits()); }

  /// In [0, count), for count up to 2^24.
  SHOAL_FN Int below(auto count) { return to_int(uniform() * to_float(count)); }

  /// Standard normal, by Box and Muller's method.
  SHOAL_FN Real normal() {
    const Real radius = shoal::sqrt(-2.f * log_of_positive(1.f - uniform()));
    return radius * shoal::cos(2 * kPi * uniform());
  }

 private:
  std::uint64_t seed_;
  Block<Int> counter_;
  Block<Int> words_{};
  int drawn_ = 0;
};

}  // namespace shoal::detail
