#include "engine/onnx/net.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <cmath>
#include <numbers>

namespace shoal::engine::onnx {
namespace {

using kernels::Activation;
using kernels::LayerShape;
using kernels::Linear;

/// Each kind of layer in ONNX's operators. A layer's `x` lacks the inputs that it passes on, and `states` has a tensor
/// for each part of its recurrent state.
class Layers {
 public:
  using States = std::vector<Tensor>;

  Layers(Graph& graph, std::span<const float> parameters) : g_(graph), parameters_(parameters) {}

  Tensor apply(const LayerShape& layer, const Tensor& x, States& states) {
    const std::string& kind = layer.spec.kind;
    if (kind == "dense") return affine(layer.linears[0], x);
    if (kind == "layer_norm") return layer_norm(layer, x);
    if (kind == "gru") return gru(layer, x, states[0]);
    if (kind == "lstm") return lstm(layer, x, states[0], states[1]);
    if (kind == "conv") return conv(layer, x);
    if (kind == "attention") return attention(layer, x);
    if (kernels::activation_named(kind)) return x;
    throw ConfigError(fmt::format("the layer {} has no form in ONNX", kind));
  }

  Tensor activate(Activation activation, const Tensor& x) {
    switch (activation) {
      case Activation::kTanh:
        return g_("Tanh", {x});
      case Activation::kRelu:
        return g_("Relu", {x});
      case Activation::kElu:
        return g_("Elu", {x});
      case Activation::kGelu: {
        const Tensor error = g_("Erf", {g_("Div", {x, g_.real(std::numbers::sqrt2_v<float>)})});
        return g_("Mul", {g_("Mul", {x, g_("Add", {error, g_.real(1)})}), g_.real(0.5f)});
      }
      case Activation::kLinear:
        break;
    }
    return x;
  }

  /// Along the last axis.
  Tensor affine(const Linear& linear, const Tensor& x) {
    std::vector<float> transposed;
    for (int in = 0; in < linear.inputs; ++in) {
      for (int out = 0; out < linear.outputs; ++out) transposed.push_back(weight(linear, out, in));
    }
    const Tensor product = g_("MatMul", {x, g_.floats(transposed, {linear.inputs, linear.outputs})});
    return g_("Add", {product, vector_at(linear.biases, linear.outputs)});
  }

 private:
  float weight(const Linear& linear, int out, int in) const {
    return parameters_[linear.weights + out * linear.stride() + in];
  }
  Tensor vector_at(int offset, int size) { return g_.floats(parameters_.subspan(offset, size)); }

  Tensor layer_norm(const LayerShape& layer, const Tensor& x) {
    return g_("LayerNormalization",
              {x, vector_at(layer.vectors[0], layer.inputs), vector_at(layer.vectors[1], layer.inputs)});
  }

  Tensor gru(const LayerShape& layer, const Tensor& inputs, Tensor& hidden) {
    const Tensor x = affine(layer.linears[0], inputs), h = affine(layer.linears[1], hidden);
    const auto part = [&](const Tensor& all, int gate) { return g_.slice(all, gate * layer.outputs, layer.outputs); };
    const Tensor reset = g_("Sigmoid", {g_("Add", {part(x, 0), part(h, 0)})});
    const Tensor update = g_("Sigmoid", {g_("Add", {part(x, 1), part(h, 1)})});
    const Tensor candidate = g_("Tanh", {g_("Add", {part(x, 2), g_("Mul", {reset, part(h, 2)})})});
    return hidden = g_("Add", {candidate, g_("Mul", {update, g_("Sub", {hidden, candidate})})});
  }

  Tensor lstm(const LayerShape& layer, const Tensor& inputs, Tensor& hidden, Tensor& cell) {
    const Tensor sums = g_("Add", {affine(layer.linears[0], inputs), affine(layer.linears[1], hidden)});
    const auto gate = [&](const char* function, int index) {
      return g_(function, {g_.slice(sums, index * layer.outputs, layer.outputs)});
    };
    cell = g_("Add", {g_("Mul", {gate("Sigmoid", 1), cell}), g_("Mul", {gate("Sigmoid", 0), gate("Tanh", 2)})});
    return hidden = g_("Mul", {gate("Sigmoid", 3), g_("Tanh", {cell})});
  }

  /// ONNX puts the channels before the pixels, in images and in kernels.
  Tensor conv(const LayerShape& layer, const Tensor& x) {
    const Linear& linear = layer.linears[0];
    const auto [height, width, channels] = layer.image;
    const int kernel = layer.spec.options[1], stride = layer.spec.options[2], before = (kernel - 1) / 2,
              after = kernel / 2;
    std::vector<float> weights;
    for (int out = 0; out < linear.outputs; ++out) {
      for (int i = 0; i < linear.inputs; ++i)
        weights.push_back(weight(linear, out, i % (kernel * kernel) * channels + i / (kernel * kernel)));
    }
    const Tensor image = g_("Transpose", {g_.reshape(x, {height, width, channels})}, {{"perm", Integers{0, 3, 1, 2}}});
    const Tensor y = g_("Conv",
                        {image, g_.floats(weights, {linear.outputs, channels, kernel, kernel}),
                         vector_at(linear.biases, linear.outputs)},
                        {{"pads", Integers{before, before, after, after}}, {"strides", Integers{stride, stride}}});
    return g_("Flatten", {g_("Transpose", {y}, {{"perm", Integers{0, 2, 3, 1}}})});
  }

  Tensor attention(const LayerShape& layer, const Tensor& x) {
    const int size = layer.spec.options[0], heads = layer.spec.options[1], head_size = size / heads;
    const auto embed = [&](const Linear& linear, const Tensor& values) { return g_("Relu", {affine(linear, values)}); };
    const auto zeros = [&](const Tensor& like, int axis) {
      return g_("Mul", {g_.slice(like, 0, 1, axis), g_.real(0)});
    };

    std::vector<Tensor> own_parts, tokens(1), penalties(1);  // of the agent and then each set, as [batch][token][...]
    int next = 0;
    const auto take_own = [&](int end) {
      if (end > next) own_parts.push_back(g_.slice(x, next, end - next));
    };
    for (std::size_t linear = 3; const EntitySet& set : layer.entity_sets) {
      take_own(set.first);
      next = set.first + set.count * set.size;
      const Linear& embedding = layer.linears[linear++];
      if (set.count == 0) continue;
      const Tensor entities = g_.reshape(g_.slice(x, set.first, next - set.first), {set.count, set.size});
      tokens.push_back(embed(embedding, entities));
      penalties.push_back(set.presence < 0 ? zeros(entities, 2) : where_absent(g_.slice(entities, set.presence, 1, 2)));
    }
    take_own(layer.inputs - layer.passed);
    const Tensor own = embed(layer.linears[2], own_parts.empty() ? zeros(x, 1) : g_.concat(own_parts));
    tokens.front() = g_.reshape(own, {1, size});
    penalties.front() = zeros(tokens.front(), 2);

    const Integers by_head{layer.positions, heads, head_size};
    const Tensor projected = affine(layer.linears[1], g_.concat(tokens));
    const Tensor keys = g_.reshape(g_.slice(projected, 0, size, 2), by_head);
    const Tensor values = g_.reshape(g_.slice(projected, size, size, 2), by_head);
    const Tensor query = g_.reshape(affine(layer.linears[0], own), {1, heads, head_size});
    const Tensor products = g_("ReduceSum", {g_("Mul", {query, keys}), g_.integers({3})});
    const Tensor scores = g_("Add", {g_("Div", {products, g_.real(std::sqrt(to_float(head_size)))}),
                                     g_.reshape(g_.concat(penalties), {layer.positions, 1, 1})});
    const Tensor weighted = g_("Mul", {g_("Softmax", {scores}, {{"axis", 1}}), values});
    return g_.concat({own, g_.reshape(g_("ReduceSum", {weighted, g_.integers({1})}), {size})});
  }

  Tensor where_absent(const Tensor& presence) {
    return g_("Where", {g_("Equal", {presence, g_.real(0)}), g_.real(-1e30f), g_.real(0)});
  }

  Graph& g_;
  std::span<const float> parameters_;
};

}  // namespace

Tensor add_net(Graph& graph, const kernels::Net& net, std::span<const float> parameters, Tensor x, Tensor& state) {
  Layers layers(graph, parameters);
  Layers::States next_states;
  for (int first_state = 0; const LayerShape& layer : net.layers) {
    Layers::States states;
    for (const int size : layer.states)
      states.push_back(graph.slice(state, std::exchange(first_state, first_state + size), size));
    const int observed = layer.inputs - layer.passed;
    const Tensor y = layers.activate(layer.activation,
                                     layers.apply(layer, layer.passed > 0 ? graph.slice(x, 0, observed) : x, states));
    x = layer.passed > 0 ? graph.concat({y, graph.slice(x, observed, layer.passed)}) : y;
    std::ranges::copy(states, std::back_inserter(next_states));
  }
  if (!next_states.empty()) state = graph.concat(next_states);
  return layers.affine(net.head, x);
}

}  // namespace shoal::engine::onnx
