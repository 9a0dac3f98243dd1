#pragma once

#include "backend.h"

namespace shoal::kernels::cpu {

/// No result depends on the number of threads.
std::unique_ptr<Backend> make_backend(int threads);

}  // namespace shoal::kernels::cpu
