// Activation functions, on a float or on lanes of them. Each maps 0 to 0, which keeps the padding of a row at 0.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "kernels/device/matrix.h"

namespace shoal::kernels {

enum class Activation { kTanh, kRelu, kGelu, kElu, kLinear };

inline constexpr std::array kActivationNames{"tanh", "relu", "gelu", "elu", "linear"};

inline std::optional<Activation> activation_named(const std::string& name) {
  for (std::size_t i = 0; i < kActivationNames.size(); ++i) {
    if (name == kActivationNames[i]) return static_cast<Activation>(i);
  }
  return {};
}

// Most have `derivative(y)`, the derivative as a function of the output, and so can be fused into a dense layer.

struct Tanh {
  static constexpr FastActivation kFast = FastActivation::kTanh;

  SHOAL_FN static auto of(auto x) {
#ifdef __CUDA_ARCH__
    return tanhf(x);
#else
    return shoal::tanh(x);
#endif
  }
  SHOAL_FN static auto derivative(auto y) { return 1.f - y * y; }

#ifdef __CUDACC__
  /// One instruction, with a relative error of 2^-11: less than rounding the result to bf16 adds.
  __device__ static float approximate(float x) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
  }
#endif
};

struct Relu {
  static constexpr FastActivation kFast = FastActivation::kRelu;

  SHOAL_FN static auto of(auto x) {
#ifdef __CUDA_ARCH__
    return fmaxf(x, 0);
#else
    return shoal::max(x, 0.f);
#endif
  }
  template <class F>
  SHOAL_FN static F derivative(F y) {
    return y > 0.f ? splat<F>(1.f) : F{};
  }
};

struct Elu {
  SHOAL_FN static auto of(auto x) { return x > 0.f ? x : fast_exp(x) - 1.f; }
  template <class F>
  SHOAL_FN static F derivative(F y) {
    return y > 0.f ? splat<F>(1.f) : y + 1.f;
  }
};

struct Identity {
  SHOAL_FN static auto of(auto x) { return x; }
  template <class F>
  SHOAL_FN static F derivative(F /*y*/) {
    return splat<F>(1.f);
  }
};

/// x Phi(x), with the normal distribution's Phi, as in PyTorch.
struct Gelu {
  SHOAL_FN static auto of(auto x) { return x * cumulative(x); }
  SHOAL_FN static auto derivative_at_input(auto x) { return cumulative(x) + x * density(x); }

 private:
  SHOAL_FN static auto density(auto x) { return 0.39894228f * fast_exp(-0.5f * x * x); }

  /// Within 1e-7 (Abramowitz and Stegun, 26.2.17).
  SHOAL_FN static auto cumulative(auto x) {
    const auto t = 1.f / (1.f + 0.2316419f * shoal::abs(x));
    const auto tail =
        density(x) * t * (0.31938153f + t * (-0.35656378f + t * (1.7814779f + t * (-1.821256f + t * 1.3302744f))));
    return x > 0.f ? 1.f - tail : tail;
  }
};

template <class Function>
concept HasDerivativeFromOutput = requires {
  Function::derivative(0.f);
};

/// Calls `visit(function)`. The switch has no default, so an activation that is left out does not compile.
void with_activation(Activation activation, const auto& visit) {
  switch (activation) {
    case Activation::kTanh:
      return visit(Tanh{});
    case Activation::kRelu:
      return visit(Relu{});
    case Activation::kGelu:
      return visit(Gelu{});
    case Activation::kElu:
      return visit(Elu{});
    case Activation::kLinear:
      return visit(Identity{});
  }
}

/// Empty for an activation that the hand-tuned kernels do not know.
inline std::optional<FastActivation> as_fast(Activation activation) {
  std::optional<FastActivation> fast;
  with_activation(activation, [&]<class Function>(Function) {
    if constexpr (requires { Function::kFast; }) fast = Function::kFast;
  });
  return fast;
}

}  // namespace shoal::kernels
