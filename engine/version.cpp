#include <shoal/version.h>

namespace shoal {

const char* version() { return SHOAL_VERSION; }

bool built_with_cuda() { return SHOAL_WITH_CUDA != 0; }

}  // namespace shoal
