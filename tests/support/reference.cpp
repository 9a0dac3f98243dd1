#include "support/reference.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace shoal::test::reference {
namespace {

using kernels::Activation;
using kernels::Layer;

void backward(const Network& network, kernels::Net net, const Vector& inputs, Vector deltas, Vector& gradient) {
  const std::vector<Vector> values = network.forward(net, inputs);
  for (std::size_t depth = values.size() - 1; depth-- > 0;) {
    const Layer& layer = network.shape.layers[net][depth];
    Vector earlier(layer.inputs);
    for (int out = 0; out < layer.outputs; ++out) {
      gradient[layer.biases + out] += deltas[out];
      for (int in = 0; in < layer.inputs; ++in) {
        const int weight = layer.weights + out * layer.stride() + in;
        gradient[weight] += deltas[out] * values[depth][in];
        earlier[in] += deltas[out] * network.parameters[weight];
      }
    }
    for (int in = 0; in < layer.inputs; ++in) {
      const double y = values[depth][in];
      earlier[in] *= network.shape.activation == Activation::kTanh ? 1 - y * y : static_cast<double>(y > 0);
    }
    deltas = earlier;
  }
}

double plogp(double p) { return p > 0 ? p * std::log(p) : 0; }

}  // namespace

std::vector<Vector> Network::forward(kernels::Net net, const Vector& inputs) const {
  std::vector<Vector> values{inputs};
  for (const Layer& layer : shape.layers[net]) {
    Vector outputs(layer.outputs);
    for (int out = 0; out < layer.outputs; ++out) {
      const double sum =
          std::inner_product(values.back().begin(), values.back().end(),
                             &parameters[layer.weights + out * layer.stride()], parameters[layer.biases + out]);
      const bool is_last = values.size() == shape.layers[net].size();
      outputs[out] = is_last ? sum : shape.activation == Activation::kTanh ? std::tanh(sum) : std::max(sum, 0.0);
    }
    values.push_back(outputs);
  }
  return values;
}

Vector Network::probabilities(const Sample& sample) const {
  Vector p = forward(kernels::kActor, sample.inputs).back();
  for (std::size_t k = 0; k < p.size(); ++k) p[k] = sample.mask.empty() || sample.mask[k] != 0 ? std::exp(p[k]) : 0;
  for (int head = 0, first = 0; head < shape.heads.count; first += shape.heads.sizes[head++]) {
    const double total = std::accumulate(&p[first], &p[first] + shape.heads.sizes[head], 0.0);
    for (int k = 0; k < shape.heads.sizes[head]; ++k) p[first + k] /= total;
  }
  return p;
}

double Network::log_prob(const Sample& sample) const {
  const Vector p = probabilities(sample);
  double sum = 0;
  for (int head = 0, first = 0; head < shape.heads.count; first += shape.heads.sizes[head++]) {
    sum += std::log(p[first + sample.action[head]]);
  }
  return sum;
}

Loss Network::loss(const std::vector<Sample>& samples, const Coefficients& coefficients) const {
  Loss loss{0, Vector(shape.parameters + kernels::kLossTerms)};
  double* terms = &loss.gradient[shape.parameters];
  for (const Sample& sample : samples) {
    const Vector p = probabilities(sample);
    const double ratio = std::exp(log_prob(sample) - sample.old_log_prob);
    const double bounded = std::clamp(ratio, 1 - coefficients.clip, 1 + coefficients.clip);
    const double surrogate = std::min(ratio * sample.advantage, bounded * sample.advantage);
    const bool is_flat = sample.advantage > 0 ? ratio > bounded : ratio < bounded;
    Vector deltas(p.size());
    for (int head = 0, first = 0; head < shape.heads.count; first += shape.heads.sizes[head++]) {
      double entropy = 0;
      for (int k = 0; k < shape.heads.sizes[head]; ++k) entropy -= plogp(p[first + k]);
      for (int k = 0; k < shape.heads.sizes[head]; ++k) {
        const double by_logit = static_cast<double>(k == sample.action[head]) - p[first + k];
        deltas[first + k] = (is_flat ? 0 : -sample.advantage * ratio * by_logit) +
                            coefficients.entropy_weight * (plogp(p[first + k]) + p[first + k] * entropy);
      }
      terms[kernels::kEntropy] += entropy;
    }
    const double error = value(sample.inputs) - sample.value_target;
    backward(*this, kernels::kActor, sample.inputs, deltas, loss.gradient);
    backward(*this, kernels::kCritic, sample.inputs, {coefficients.value_weight * error}, loss.gradient);
    terms[kernels::kSampleCount] += 1;
    terms[kernels::kPolicyLoss] -= surrogate;
    terms[kernels::kDivergence] += ratio - 1 - std::log(ratio);
    terms[kernels::kClipped] += static_cast<double>(ratio != bounded);
    terms[kernels::kValueLoss] += error * error / 2;
  }
  loss.total = terms[kernels::kPolicyLoss] - coefficients.entropy_weight * terms[kernels::kEntropy] +
               coefficients.value_weight * terms[kernels::kValueLoss];
  return loss;
}

void Adam::step(Vector& parameters, Vector mean_gradient) {
  first.resize(parameters.size());
  second.resize(parameters.size());
  ++steps;
  const double norm =
      std::sqrt(std::inner_product(mean_gradient.begin(), mean_gradient.end(), mean_gradient.begin(), 0.0));
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const double gradient = mean_gradient[i] * std::min(1.0, max_norm / norm);
    first[i] = beta1 * first[i] + (1 - beta1) * gradient;
    second[i] = beta2 * second[i] + (1 - beta2) * gradient * gradient;
    parameters[i] -= rate * first[i] / (1 - std::pow(beta1, steps)) /
                     (std::sqrt(second[i] / (1 - std::pow(beta2, steps))) + epsilon);
  }
}

}  // namespace shoal::test::reference
