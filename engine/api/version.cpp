#include <shoal/version.h>

namespace shoal {

const char* version() { return SHOAL_VERSION; }

std::vector<std::string> features() { return {SHOAL_FEATURES}; }

}  // namespace shoal
