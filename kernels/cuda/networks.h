// The implementations of networks on a GPU.
#pragma once

#include "backend.h"
#include "cuda/blas.h"

namespace shoal::kernels::cuda {

/// One tensor-core kernel for a whole pass. Null where the shape, the card or the build does not allow it.
std::unique_ptr<Network> make_fused_network(Backend& backend, const Stream& stream, const NetworkShape& shape,
                                            ModelView model, NetworkLoad load);

/// A cuBLAS product for each layer, for any shape that is not recurrent.
std::unique_ptr<Network> make_blas_network(Backend& backend, const Stream& stream, const Blas& blas, bool bf16,
                                           const NetworkShape& shape, ModelView model, NetworkLoad load);

std::unique_ptr<Network> make_recurrent_network(Backend& backend, const Stream& stream, const Blas& blas, bool tf32,
                                                const NetworkShape& shape, ModelView model, NetworkLoad load);

std::unique_ptr<DdpgKernels> make_ddpg_kernels(Backend& backend, const Stream& stream, const Blas& blas, bool tf32,
                                               const NetworkShape& shape, const DdpgView& view);

}  // namespace shoal::kernels::cuda
