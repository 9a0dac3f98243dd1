#pragma once

#include <string>
#include <vector>

namespace shoal {

/// Such as "0.1.0".
const char* version();

/// The optional parts that this build has, of "CUDA", "NCCL" and "MPI".
std::vector<std::string> features();

}  // namespace shoal
