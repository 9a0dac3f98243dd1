// The arithmetic of a Sum. The digit at place p is a signed 32-bit count of units of 2^(31 (p - kWholePlace)), and an
// overflow carries 2 or -2 to the next place. Each digit is then its contributions' total modulo 2^32, in any order.
#pragma once

#include <shoal/fields.h>

namespace shoal::detail {

/// `add(place, digit)` adds to a digit, wrapping round, and returns what it held before.
template <class F, class Add>
SHOAL_FN void add_to_digits(F amount, const Add& add) {
  using Int = IntOf<F>;
  constexpr int kBits = Sum::kDigitBits;
  if (!any(amount != 0.f)) return;
  const Int bits = bit_cast<Int>(amount);
  const Int exponent = bits >> 23 & 0xff;
  if (any(exponent == 0xff)) add(Sum::kPlaces, exponent == 0xff ? splat<Int>(1) : Int{});

  // The mantissa's 24 bits straddle at most two digits. Its last bit is worth 2^(exponent - 150).
  const Int mantissa = exponent == 0xff ? Int{} : (bits & 0x7fffff) | (exponent > 0 ? splat<Int>(0x800000) : Int{});
  const Int position = shoal::max(exponent, splat<Int>(1)) + (kBits * Sum::kWholePlace - 150);
  const Int first = position / kBits;
  const Int shift = position - first * kBits;
  const Int high = mantissa >> (kBits - shift);
  const Int low = (mantissa - (high << (kBits - shift))) << shift;

  int place = 0;
  if constexpr (std::is_same_v<F, float>) place = first;
  SHOAL_KEEP_LOOP
  for (Int carry{}; place < Sum::kPlaces && any(carry != 0 || first + 1 >= place); ++place) {
    const Int magnitude = first == place ? low : first + 1 == place ? high : Int{};
    const Int digit = (bits < 0 ? -magnitude : magnitude) + carry;
    const Int before = any(digit != 0) ? add(place, digit) : Int{};
    const Int after = wrapping_add(before, digit);
    carry = ((before ^ after) & (digit ^ after)) < 0 ? (digit < 0 ? splat<Int>(-2) : splat<Int>(2)) : Int{};
  }
}

/// Accurate to a few units in the last place, and NaN once an amount was not finite. Neighbouring digits may cancel, so
/// they are added from the top down, in halves that a float holds exactly.
template <class F, class Digit>
SHOAL_FN F value_of_digits(const Digit& digit_at) {
  F total{};
  float unit = 0x1p124f;
  SHOAL_KEEP_LOOP
  for (int place = Sum::kPlaces - 1; place >= 0; --place, unit *= place > 0 ? 0x1p-31f : 1) {
    const auto digit = digit_at(place);
    const auto lower_half = ((digit & 0xffff) ^ 0x8000) - 0x8000;  // signed, so that a small digit has no upper half
    const F upper_half = to_float((digit >> 16) + (digit >> 15 & 1)) * 0x1p16f;
    const float last = place > 0 ? 1 : 0x1p-31f;  // the lowest unit is less than any float
    total = total + upper_half * last * unit + to_float(lower_half) * last * unit;
  }
  return digit_at(Sum::kPlaces) != 0 ? splat<F>(__builtin_nanf("")) : total;
}

}  // namespace shoal::detail
