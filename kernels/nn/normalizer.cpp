#include "kernels/nn/normalizer.h"

#include "kernels/device/compiled.h"

namespace shoal::kernels {

SHOAL_APPLIED(NormalizerUpdate)

}  // namespace shoal::kernels
