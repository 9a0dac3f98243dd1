#pragma once

#include "engine/onnx/graph.h"
#include "kernels/nn/architecture.h"

namespace shoal::engine::onnx {

/// Adds a net's layers and its head to a graph, and returns [batch][head's outputs]. `x` is [batch][net's inputs]. If
/// the net is recurrent, `state` is its hidden state, which this replaces with the next.
Tensor add_net(Graph& graph, const kernels::Net& net, std::span<const float> parameters, Tensor x, Tensor& state);

}  // namespace shoal::engine::onnx
