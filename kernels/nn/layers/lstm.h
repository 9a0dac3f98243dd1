// Long short-term memory (Hochreiter and Schmidhuber, 1997) in PyTorch's form, as a cell of recurrent.h:
//   i, f, o = sigmoid(x + h), g = tanh(x + h), cell' = f cell + i g, hidden' = o tanh(cell').
#pragma once

#include "kernels/nn/layers/recurrent.h"

namespace shoal::kernels {

struct LstmCell {
  static constexpr const char* kName = "lstm";
  enum { kInput, kForget, kCandidate, kOutput, kTanhOfCell };
  enum { kHidden, kCell };
  static constexpr int kGates = 4, kStates = 2, kSaved = 5;

  template <class Math, class F>
  SHOAL_FN static void forward(const F* x, const F* h, const F* before, F* after, F* saved) {
    saved[kInput] = Math::sigmoid(x[kInput] + h[kInput]);
    saved[kForget] = Math::sigmoid(x[kForget] + h[kForget]);
    saved[kCandidate] = Math::tanh(x[kCandidate] + h[kCandidate]);
    saved[kOutput] = Math::sigmoid(x[kOutput] + h[kOutput]);
    after[kCell] = saved[kForget] * before[kCell] + saved[kInput] * saved[kCandidate];
    saved[kTanhOfCell] = Math::tanh(after[kCell]);
    after[kHidden] = saved[kOutput] * saved[kTanhOfCell];
  }

  template <class F>
  SHOAL_FN static void backward(const F* saved, const F* before, const F* grad_after, F* grad_x, F* grad_h,
                                F* grad_before) {
    const F input = saved[kInput], forget = saved[kForget], candidate = saved[kCandidate], output = saved[kOutput];
    const F tanh_of_cell = saved[kTanhOfCell];
    const F grad_cell = grad_after[kCell] + grad_after[kHidden] * output * (1.f - tanh_of_cell * tanh_of_cell);
    grad_h[kInput] = grad_x[kInput] = grad_cell * candidate * input * (1.f - input);
    grad_h[kForget] = grad_x[kForget] = grad_cell * before[kCell] * forget * (1.f - forget);
    grad_h[kCandidate] = grad_x[kCandidate] = grad_cell * input * (1.f - candidate * candidate);
    grad_h[kOutput] = grad_x[kOutput] = grad_after[kHidden] * tanh_of_cell * output * (1.f - output);
    grad_before[kHidden] = F{};
    grad_before[kCell] = grad_cell * forget;
  }
};

}  // namespace shoal::kernels
