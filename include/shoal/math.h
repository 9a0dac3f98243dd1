// Math that gives the same bits on every back end: IEEE additions, multiplications, divisions and square roots only.
// Write `shoal::sin`, not `sin`: the C library's and CUDA's functions round differently from each other.
#pragma once

#include <shoal/detail/lanes.h>

namespace shoal {

/// `float`, or the lanes of floats that a lockstep environment computes with.
template <class F>
concept Real = std::is_same_v<F, detail::RealOf<detail::IntOf<F>>>;

inline constexpr float kPi = 3.14159265358979f;
inline constexpr float kInfinity = __builtin_huge_valf();

using detail::any;       ///< Whether a condition holds in any lane: the one test that lockstep code may branch on.
using detail::to_float;  ///< Converts an integer.
using detail::to_int;    ///< Rounds towards zero.

template <class A, class B>
SHOAL_FN auto min(A a, B b) {
  return b < a ? b : a;
}

template <class A, class B>
SHOAL_FN auto max(A a, B b) {
  return a < b ? b : a;
}

template <class T, class Bound>
SHOAL_FN T clamp(T x, Bound low, Bound high) {
  return shoal::min(shoal::max(x, low), high);
}

template <Real F>
SHOAL_FN F abs(F x) {
  return detail::bit_cast<F>(detail::bit_cast<detail::IntOf<F>>(x) & 0x7fffffff);
}

template <class Int>
requires std::is_same_v<Int, detail::IntOf<detail::RealOf<Int>>> SHOAL_FN Int abs(Int x) { return x < 0 ? -x : x; }

template <Real F>
SHOAL_FN F sqrt(F x) {
  return detail::square_root(x);
}

/// The nearest whole number, ties to even, for |x| < 2^22.
template <Real F>
SHOAL_FN F round(F x) {
  constexpr float kShift = 12582912.f;  // 1.5 * 2^23: sums this large have no fractional bits
  return (x + kShift) - kShift;
}

/// For |x| < 2^22.
template <Real F>
SHOAL_FN F floor(F x) {
  const F nearest = shoal::round(x);
  return nearest > x ? nearest - 1.f : nearest;
}

/// Relative error under 3e-7. Gives 0 below -87, so never a denormal, and saturates above 88.
template <Real F>
SHOAL_FN F exp(F x) {
  const F bounded = shoal::clamp(x, -87.f, 88.f);
  const F octave = shoal::round(bounded * 1.44269504f);
  const F r = (bounded - octave * 0.693359375f) + octave * 2.12194440e-4f;  // ln 2 in two parts, the first exact
  const F series = 1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040))));
  const F power = detail::bit_cast<F>((to_int(octave) + 127) << 23);
  return x < -87.f ? F{} : (1.f + (r + r * r * (0.5f + r * series))) * power;
}

namespace detail {

/// For positive, finite x that is not denormal.
template <Real F>
SHOAL_FN F log_of_positive(F x) {
  constexpr int kRootOfHalf = 0x3f3504f3;
  const auto bits = detail::bit_cast<detail::IntOf<F>>(x);
  const auto octave = (bits - kRootOfHalf) >> 23;
  const F mantissa = detail::bit_cast<F>(bits - octave * (1 << 23));  // in [sqrt(1/2), sqrt(2))
  const F s = (mantissa - 1.f) / (mantissa + 1.f);                    // log(mantissa) = 2 atanh(s)
  const F s2 = s * s;
  const F series = s2 * (2.f / 3 + s2 * (2.f / 5 + s2 * (2.f / 7 + s2 * (2.f / 9))));
  return to_float(octave) * 0.693147181f + (s + s + s * series);
}

}  // namespace detail

/// Relative error under 3e-7. NaN below 0, and -infinity at 0 and for a denormal.
template <Real F>
SHOAL_FN F log(F x) {
  const F edge = x >= 1.f ? x : detail::splat<F>(-kInfinity);
  const F defined = x >= 0x1p-126f && x < kInfinity ? detail::log_of_positive(x) : edge;
  return x >= 0.f ? defined : detail::splat<F>(__builtin_nanf(""));
}

/// The relative error is under 3e-7 (1 + |exponent log(base)|). A negative base needs a whole exponent, or gives NaN.
template <Real F, class Exponent>
SHOAL_FN F pow(F base, Exponent exponent) {
  const F power = detail::splat<F>(exponent);
  const F whole = shoal::round(shoal::clamp(power, -0x1p21f, 0x1p21f));
  const F size = shoal::exp(shoal::log(whole == power ? shoal::abs(base) : base) * power);
  return power == 0.f ? detail::splat<F>(1.f) : base < 0.f && (to_int(whole) & 1) != 0 ? -size : size;
}

/// Absolute error under 3e-7.
template <Real F>
SHOAL_FN F tanh(F x) {
  return 1.f - 2.f / (shoal::exp(shoal::min(x + x, 40.f)) + 1.f);
}

/// The angle of (x, y), in [-pi, pi]; 0 at the origin. Absolute error under 5e-7.
template <Real F>
SHOAL_FN F atan2(F y, F x) {
  const F small = shoal::min(shoal::abs(x), shoal::abs(y));
  const F large = shoal::max(shoal::abs(x), shoal::abs(y));
  // Turning by an eighth of a circle brings the tangent within tan(pi/8), where its series is short.
  const auto turned = small > 0.41421356f * large;
  const F t = (turned ? small - large : small) / shoal::max(turned ? small + large : large, 1e-37f);
  const F u = t * t;
  const F series =
      -1.f / 3 + u * (1.f / 5 + u * (-1.f / 7 + u * (1.f / 9 + u * (-1.f / 11 + u * (1.f / 13 - u * (1.f / 15))))));
  F angle = t + t * u * series;
  angle = turned ? angle + kPi / 4 : angle;
  angle = shoal::abs(y) > shoal::abs(x) ? kPi / 2 - angle : angle;
  angle = x < 0.f ? kPi - angle : angle;
  return y < 0.f ? -angle : angle;
}

/// The same direction, in [-pi, pi].
template <Real F>
SHOAL_FN F wrap_angle(F angle) {
  return angle - shoal::round(angle * (0.5f / kPi)) * (2 * kPi);
}

template <class F>
struct Vector2 {
  F x, y;

  SHOAL_FN friend Vector2 operator+(Vector2 a, Vector2 b) { return {a.x + b.x, a.y + b.y}; }
  SHOAL_FN friend Vector2 operator-(Vector2 a, Vector2 b) { return {a.x - b.x, a.y - b.y}; }
  SHOAL_FN friend Vector2 operator-(Vector2 a) { return {-a.x, -a.y}; }
  SHOAL_FN friend Vector2& operator+=(Vector2& a, Vector2 b) { return a = a + b; }
  SHOAL_FN friend Vector2& operator-=(Vector2& a, Vector2 b) { return a = a - b; }
  template <class Scale>
  SHOAL_FN friend Vector2 operator/(Vector2 a, Scale scale) {
    return {a.x / detail::splat<F>(scale), a.y / detail::splat<F>(scale)};
  }
  template <class Scale>
  SHOAL_FN friend Vector2 operator*(Vector2 a, Scale scale) {
    return {a.x * detail::splat<F>(scale), a.y * detail::splat<F>(scale)};
  }
  template <class Scale>
  SHOAL_FN friend Vector2 operator*(Scale scale, Vector2 a) {
    return a * scale;
  }
};
template <class F>
Vector2(F, F) -> Vector2<F>;

using Vec2 = Vector2<float>;

template <Real F>
SHOAL_FN F dot(Vector2<F> a, Vector2<F> b) {
  return a.x * b.x + a.y * b.y;
}

template <Real F>
SHOAL_FN F length(Vector2<F> a) {
  return shoal::sqrt(dot(a, a));
}

/// `a`, shortened to `limit` if it is longer.
template <Real F>
SHOAL_FN Vector2<F> limit_length(Vector2<F> a, float limit) {
  const F size = length(a);
  return a * (size > limit ? limit / size : detail::splat<F>(1.f));
}

/// `condition ? a : b`, which the language offers for lanes of numbers but not of vectors.
template <class Condition, Real F>
SHOAL_FN Vector2<F> select(Condition condition, Vector2<F> a, Vector2<F> b) {
  return {condition ? a.x : b.x, condition ? a.y : b.y};
}

/// (cos, sin) of an angle in radians. Absolute error under 2e-7 for |angle| < 8192.
template <Real F>
SHOAL_FN Vector2<F> unit_vector(F angle) {
  const F quarters = shoal::round(angle * (2 / kPi));
  // pi/2 in three parts, so that the first two products are exact.
  const F r = ((angle - quarters * 1.5703125f) - quarters * 4.837512969970703125e-4f) - quarters * 7.54978995e-8f;
  const F r2 = r * r;
  const F sine = r + r * r2 * (-1.f / 6 + r2 * (1.f / 120 + r2 * (-1.f / 5040 + r2 * (1.f / 362880))));
  const F cosine = 1.f + r2 * (-0.5f + r2 * (1.f / 24 + r2 * (-1.f / 720 + r2 * (1.f / 40320))));
  const auto quadrant = to_int(quarters);
  const Vector2<F> turned = select((quadrant & 1) != 0, Vector2<F>{-sine, cosine}, Vector2<F>{cosine, sine});
  return select((quadrant & 2) != 0, turned * -1.f, turned);
}

template <Real F>
SHOAL_FN F sin(F angle) {
  return unit_vector(angle).y;
}

template <Real F>
SHOAL_FN F cos(F angle) {
  return unit_vector(angle).x;
}

}  // namespace shoal
