#include "support/reference_layers.h"

#include <algorithm>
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

Numbers conv(const TapedParameters& parameters, const LayerShape& layer, const Numbers& x, Numbers& /*state*/) {
  const auto [height, width, channels] = layer.image;
  const int kernel = layer.spec.options[1], stride = layer.spec.options[2], margin = (kernel - 1) / 2;
  Numbers y;
  for (int top = -margin; top < height - margin; top += stride) {
    for (int left = -margin; left < width - margin; left += stride) {
      Numbers patch;
      for (int i = 0; i < kernel * kernel * channels; ++i) {
        const int row = top + i / channels / kernel, column = left + i / channels % kernel;
        const bool is_inside = row >= 0 && row < height && column >= 0 && column < width;
        patch.push_back(is_inside ? x[(row * width + column) * channels + i % channels] : 0);
      }
      std::ranges::copy(parameters.affine(layer.linears[0], patch), std::back_inserter(y));
    }
  }
  return y;
}

/// The embeddings of the agent, and then of the entities that are present.
std::vector<Numbers> embed_tokens(const TapedParameters& parameters, const LayerShape& layer, const Numbers& x) {
  const auto embed = [&](std::size_t linear, const Numbers& values) {
    Numbers token = parameters.affine(layer.linears[linear], values);
    for (Number& value : token) value = max(0, value);
    return token;
  };
  std::vector<Numbers> tokens(1);
  Numbers own;
  auto next = x.begin();
  for (std::size_t linear = 3; const EntitySet& set : layer.entity_sets) {
    own.insert(own.end(), next, x.begin() + set.first);
    next = x.begin() + set.first;
    for (int entity = 0; entity < set.count; ++entity, next += set.size) {
      if (set.presence < 0 || next[set.presence].value != 0) tokens.push_back(embed(linear, {next, next + set.size}));
    }
    ++linear;
  }
  own.insert(own.end(), next, x.end() - layer.passed);
  own.resize(layer.linears[2].inputs);
  tokens.front() = embed(2, own);
  return tokens;
}

Numbers attention(const TapedParameters& parameters, const LayerShape& layer, const Numbers& x, Numbers& /*state*/) {
  const int size = layer.spec.options[0], head_size = size / layer.spec.options[1];
  std::vector<Numbers> tokens = embed_tokens(parameters, layer, x);
  Numbers y = tokens.front();
  const Numbers query = parameters.affine(layer.linears[0], y);
  for (Numbers& token : tokens) token = parameters.affine(layer.linears[1], token);  // its key, and then its value
  for (int first = 0; first < size; first += head_size) {
    Number total;
    Numbers sums(head_size);
    for (const Numbers& token : tokens) {
      Number score;
      for (int i = first; i < first + head_size; ++i) score = score + query[i] * token[i];
      const Number weight = exp(score * (1 / std::sqrt(head_size)));
      total = total + weight;
      for (int i = 0; i < head_size; ++i) sums[i] = sums[i] + weight * token[size + first + i];
    }
    for (const Number& sum : sums) y.push_back(sum * exp(0 - log(total)));
  }
  return y;
}

}  // namespace

const std::map<std::string, LayerFormula>& layer_formulas() {
  static const std::map<std::string, LayerFormula> formulas{
      {"dense", dense}, {"layer_norm", layer_norm}, {"gru", gru}, {"lstm", lstm},
      {"conv", conv},   {"attention", attention},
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
