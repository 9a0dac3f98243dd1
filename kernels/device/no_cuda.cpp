// Takes the place of cuda/ in a build without CUDA.
#include <stdexcept>

#include "kernels/device/cuda/gpus.h"

namespace shoal::kernels::cuda {

Report probe() { return {}; }

std::size_t free_memory(int) { return 0; }

std::unique_ptr<Queue> open_queue(int, const Options&) { throw std::logic_error("shoal was built without CUDA"); }

}  // namespace shoal::kernels::cuda
