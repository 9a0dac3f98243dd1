#pragma once

namespace shoal::kernels::cpu {

/// tanh(x) = x P(x^2) / Q(x^2), with minimax cubics on [0, kReach], beyond which tanh is 1 to within the error of 2e-6.
struct RationalTanh {
  static constexpr float kReach = 7;
  static constexpr float kP[] = {1, 1.232170991e-1f, 2.292678715e-3f, 3.993757057e-6f};
  static constexpr float kQ[] = {1, 4.565437218e-1f, 2.114989884e-2f, 1.439370965e-4f};

  /// `F` is a vector of any width. A NaN stays one.
  template <class F>
  static F of(F unbounded) {
    const F reach = F{} + kReach;
    const F below = unbounded > reach ? reach : unbounded, x = below < -reach ? -reach : below;
    const F u = x * x, squared = u * u;
    const auto cubic = [&](const float* c) { return (c[0] + c[1] * u) + (c[2] + c[3] * u) * squared; };
    return x * cubic(kP) / cubic(kQ);
  }
};

}  // namespace shoal::kernels::cpu
