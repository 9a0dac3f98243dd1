// Every kind of network, and its gradient for any loss. Include it in a source that is compiled for each device.
#pragma once

#include "kernels/device/compiled.h"
#include "kernels/fused/networks.h"
#include "kernels/nn/layered_network.h"

#ifdef __CUDACC__
#include "kernels/fused/cuda/fused_gradient.cuh"
#include "kernels/fused/cuda/value_head.cuh"
#include "kernels/fused/cuda/wide_gradient.cuh"
#else
#include "kernels/fused/cpu/tile_network.h"
#endif

namespace shoal::kernels {

template <class Loss, class Implementation>
GradientFunction<Loss> gradient_of(Implementation& network) {
  return [&network](auto&&... arguments) { network.compute_gradient(arguments...); };
}

template <class D, class Loss>
GradientFunction<Loss> make_gradient([[maybe_unused]] Backend backend, Network& network) {
#ifdef __CUDACC__
  if (auto* fused = dynamic_cast<cuda::FusedNetwork*>(&network))
    return cuda::make_fused_gradient<Loss>(backend, *fused);
  if (auto* wide = dynamic_cast<cuda::WideNetwork*>(&network)) return cuda::WideGradient<Loss>(backend, *wide);
  if (auto* rounded = dynamic_cast<cuda::BlasNetwork<cuda::Bf16>*>(&network)) return gradient_of<Loss>(*rounded);
  return gradient_of<Loss>(dynamic_cast<cuda::BlasNetwork<float>&>(network));
#else
  if (auto* tiled = dynamic_cast<cpu::TileNetwork*>(&network)) return gradient_of<Loss>(*tiled);
  return gradient_of<Loss>(dynamic_cast<LayeredNetwork<CpuDevice>&>(network));
#endif
}

}  // namespace shoal::kernels
