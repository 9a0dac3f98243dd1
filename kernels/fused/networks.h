// Picks the fastest kernels that can run a network. A network that no fused kernel fits runs layer by layer.
#pragma once

#include "kernels/nn/network.h"

namespace shoal::kernels {

template <class D>
std::unique_ptr<Network> make_network(Backend backend, ModelView model, NetworkLoad load);

/// For a network that `make_network` gave, which must outlive the function. gradient.h defines it.
template <class D, class Loss>
GradientFunction<Loss> make_gradient(Backend backend, Network& network);

}  // namespace shoal::kernels
