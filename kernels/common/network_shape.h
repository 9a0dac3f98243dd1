// A policy's two MLPs, and where their parameters lie in one flat vector.
#pragma once

#include <array>
#include <vector>

#include "common/prelude.h"

namespace shoal::kernels {

enum class Activation { kTanh, kRelu };
enum Net { kActor, kCritic };

/// Rows of weights and activations are padded with zeros to a multiple of this: a CPU vector, and 16 bytes of bf16.
inline constexpr int kRowPadding = 8;

SHOAL_FN constexpr int padded(int width) { return round_up(width, kRowPadding); }

struct Layer {
  int inputs, outputs;
  int weights;  // offset of [outputs][padded(inputs)]
  int biases;   // offset of [padded(outputs)]

  SHOAL_FN int stride() const { return padded(inputs); }
};

struct NetworkShape {
  NetworkShape(int observation_size, const Heads& heads, const std::vector<int>& hidden, Activation activation)
      : observation_size(observation_size), heads(heads), hidden(hidden), activation(activation) {
    for (const Net net : {kActor, kCritic}) {
      std::vector<int> widths = hidden;
      widths.push_back(net == kActor ? heads.total : 1);
      int inputs = observation_size;
      for (const int outputs : widths) {
        const int biases = parameters + outputs * padded(inputs);
        layers[net].push_back({inputs, outputs, parameters, biases});
        parameters = biases + padded(outputs);
        widest = shoal::max(widest, padded(shoal::max(inputs, outputs)));
        inputs = outputs;
      }
    }
  }

  int observation_size;
  Heads heads;
  std::vector<int> hidden;
  Activation activation;
  std::array<std::vector<Layer>, 2> layers;  // by Net
  int parameters = 0;                        // padding included
  int widest = 0;
};

/// The activation's derivative, from its output.
template <class F>
SHOAL_FN F activation_slope(Activation activation, F output) {
  if (activation == Activation::kTanh) return 1.f - output * output;
  return output > 0.f ? splat<F>(1.f) : F{};
}

}  // namespace shoal::kernels
