// The two implementations of a network on a GPU.
#pragma once

#include "backend.h"
#include "cuda/blas.h"

namespace shoal::kernels::cuda {

/// One tensor-core kernel for a whole pass. Null where the shape, the card or the build does not allow it.
std::unique_ptr<Network> make_fused_network(Backend& backend, const Stream& stream, const NetworkShape& shape,
                                            ModelView model, NetworkLoad load);

/// A cuBLAS product for each layer, for any shape.
std::unique_ptr<Network> make_blas_network(Backend& backend, const Stream& stream, const Blas& blas, bool bf16,
                                           const NetworkShape& shape, ModelView model, NetworkLoad load);

}  // namespace shoal::kernels::cuda
