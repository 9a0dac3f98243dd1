// Takes the place of this folder in a build without CUDA.
#include <stdexcept>

#include "cuda/cuda_backend.h"

namespace shoal::kernels::cuda {

Report probe() { return {}; }

std::size_t free_memory(int) { return 0; }

std::unique_ptr<Backend> make_backend(int, const Options&) { throw std::logic_error("shoal was built without CUDA"); }

}  // namespace shoal::kernels::cuda
