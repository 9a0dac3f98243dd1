#include "support/reference_layers.h"

#include <numbers>

namespace shoal::test::reference {
namespace {

using kernels::LayerShape;

Numbers dense(const TapedParameters& parameters, const LayerShape& layer, const Numbers& x, Numbers& /*state*/) {
  return parameters.affine(layer.linears[0], x);
}

Numbers layer_norm(const TapedParameters& parameters, const LayerShape& layer, const Numbers& x, Numbers& /*state*/) {
  Number mean;
  Number variance;
  for (const Number& value : x) mean = mean + value * (1.0 / layer.inputs);
  for (const Number& value : x) variance = variance + (value - mean) * (value - mean) * (1.0 / layer.inputs);
  const Number scale = exp(-0.5 * log(variance + 1e-5));
  Numbers y(layer.inputs);
  for (int i = 0; i < layer.inputs; ++i)
    y[i] = (x[i] - mean) * scale * parameters[layer.vectors[0] + i] + parameters[layer.vectors[1] + i];
  return y;
}

Numbers gru(const TapedParameters& parameters, const LayerShape& layer, const Numbers& inputs, Numbers& state) {
  const std::size_t size = layer.outputs;
  const Numbers x = parameters.affine(layer.linears[0], inputs);
  const Numbers h = parameters.affine(layer.linears[1], state);
  for (std::size_t i = 0; i < size; ++i) {
    const Number z = sigmoid(x[size + i] + h[size + i]);
    state[i] = (1 - z) * tanh(x[2 * size + i] + sigmoid(x[i] + h[i]) * h[2 * size + i]) + z * state[i];
  }
  return state;
}

/// `state` holds the hidden state, and then the cell's.
Numbers lstm(const TapedParameters& parameters, const LayerShape& layer, const Numbers& inputs, Numbers& state) {
  const int size = layer.outputs;
  Numbers hidden(state.begin(), state.begin() + size);
  const Numbers x = parameters.affine(layer.linears[0], inputs);
  const Numbers h = parameters.affine(layer.linears[1], hidden);
  for (int i = 0; i < size; ++i) {
    const auto gate = [&](int index) { return x[index * size + i] + h[index * size + i]; };
    state[size + i] = sigmoid(gate(1)) * state[size + i] + sigmoid(gate(0)) * tanh(gate(2));
    state[i] = hidden[i] = sigmoid(gate(3)) * tanh(state[size + i]);
  }
  return hidden;
}

}  // namespace

const std::map<std::string, LayerFormula>& layer_formulas() {
  static const std::map<std::string, LayerFormula> formulas{
      {"dense", dense},
      {"layer_norm", layer_norm},
      {"gru", gru},
      {"lstm", lstm},
  };
  return formulas;
}

Numbers TapedParameters::affine(const kernels::Linear& linear, const Numbers& x) const {
  Numbers outputs;
  for (int out = 0; out < linear.width(); ++out) {
    Number sum = tape.add_number(values[linear.biases + out]);
    tape.add_edge(sum, (*this)[linear.biases + out], 1);
    for (int in = 0; in < linear.inputs && out < linear.outputs; ++in) {
      const Number weight = (*this)[linear.weights + out * linear.stride() + in];
      sum.value += weight.value * x.at(in).value;
      tape.add_edge(sum, weight, x[in].value);
      tape.add_edge(sum, x[in], weight.value);
    }
    outputs.push_back(sum);
  }
  return outputs;
}

Number activate(kernels::Activation activation, const Number& x) {
  switch (activation) {
    case kernels::Activation::kTanh:
      return tanh(x);
    case kernels::Activation::kRelu:
      return max(0, x);
    case kernels::Activation::kGelu:
      return 0.5 * x * (1 + erf(x * (1 / std::numbers::sqrt2)));
    case kernels::Activation::kElu:
      return x.value > 0 ? x : exp(x) - 1;
    case kernels::Activation::kLinear:
      break;
  }
  return x;
}

}  // namespace shoal::test::reference
