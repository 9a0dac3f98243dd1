#pragma once

namespace shoal {

/// Such as "0.1.0".
const char* version();

/// Whether this build of the library has the CUDA back end.
bool built_with_cuda();

}  // namespace shoal
