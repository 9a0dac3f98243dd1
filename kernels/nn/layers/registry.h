// Every kind of layer that a config can name.
#pragma once

#include "kernels/nn/layers/attention.h"
#include "kernels/nn/layers/conv.h"
#include "kernels/nn/layers/dense.h"
#include "kernels/nn/layers/gru.h"
#include "kernels/nn/layers/layer_norm.h"
#include "kernels/nn/layers/lstm.h"

namespace shoal::kernels {

/// Calls `visit` with the `std::type_identity` of each layer's class.
template <Device D, class Visit>
void for_each_layer_class(const Visit& visit) {
  visit(std::type_identity<Dense<D>>{});
  visit(std::type_identity<LayerNorm<D>>{});
  visit(std::type_identity<Recurrent<D, GruCell>>{});
  visit(std::type_identity<Recurrent<D, LstmCell>>{});
  visit(std::type_identity<Conv<D>>{});
  visit(std::type_identity<Attention<D>>{});
}

}  // namespace shoal::kernels
