// The learner's mathematics in plain double precision, sharing nothing with the kernels but the parameters' layout.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "common/network_shape.h"
#include "common/ppo_loss.h"

namespace shoal::test::reference {

using Vector = std::vector<double>;

struct Sample {
  Vector inputs;                   // normalised
  std::vector<std::uint8_t> mask;  // empty allows all
  std::vector<int> action;
  double old_log_prob = 0, advantage = 0, value_target = 0;
};

struct Coefficients {
  double clip, entropy_weight, value_weight;
};

struct Loss {
  double total = 0;
  Vector gradient;  // then the sums of kernels::LossTerm
};

struct Network {
  /// Each layer's inputs, then the outputs.
  std::vector<Vector> forward(kernels::Net net, const Vector& inputs) const;
  double value(const Vector& inputs) const { return forward(kernels::kCritic, inputs).back()[0]; }
  /// Of every choice of every head; 0 where masked.
  Vector probabilities(const Sample& sample) const;
  double log_prob(const Sample& sample) const;
  /// Summed over the samples.
  Loss loss(const std::vector<Sample>& samples, const Coefficients& coefficients) const;

  kernels::NetworkShape shape;
  Vector parameters;
};

struct Adam {
  void step(Vector& parameters, Vector mean_gradient);

  double rate, beta1, beta2, epsilon, max_norm;
  Vector first = {}, second = {};
  int steps = 0;
};

}  // namespace shoal::test::reference
