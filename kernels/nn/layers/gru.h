// A gated recurrent unit (Cho et al., 2014) in PyTorch's form, as a cell of recurrent.h:
//   r = sigmoid(x_r + h_r), z = sigmoid(x_z + h_z), n = tanh(x_n + r h_n), state' = (1 - z) n + z state.
#pragma once

#include "kernels/nn/layers/recurrent.h"

namespace shoal::kernels {

struct GruCell {
  static constexpr const char* kName = "gru";
  enum { kReset, kUpdate, kCandidate, kHiddenCandidate };
  static constexpr int kGates = 3, kStates = 1, kSaved = 4;

  template <class Math, class F>
  SHOAL_FN static void forward(const F* x, const F* h, const F* before, F* after, F* saved) {
    saved[kReset] = Math::sigmoid(x[kReset] + h[kReset]);
    saved[kUpdate] = Math::sigmoid(x[kUpdate] + h[kUpdate]);
    saved[kHiddenCandidate] = h[kCandidate];
    saved[kCandidate] = Math::tanh(x[kCandidate] + saved[kReset] * h[kCandidate]);
    after[0] = saved[kCandidate] + saved[kUpdate] * (before[0] - saved[kCandidate]);
  }

  template <class F>
  SHOAL_FN static void backward(const F* saved, const F* before, const F* grad_after, F* grad_x, F* grad_h,
                                F* grad_before) {
    const F reset = saved[kReset], update = saved[kUpdate], candidate = saved[kCandidate];
    grad_x[kCandidate] = grad_after[0] * (1.f - update) * (1.f - candidate * candidate);
    grad_h[kCandidate] = grad_x[kCandidate] * reset;
    grad_h[kReset] = grad_x[kReset] = grad_x[kCandidate] * saved[kHiddenCandidate] * reset * (1.f - reset);
    grad_h[kUpdate] = grad_x[kUpdate] = grad_after[0] * (before[0] - candidate) * update * (1.f - update);
    grad_before[0] = grad_after[0] * update;
  }
};

}  // namespace shoal::kernels
