#include "kernels/sim/frames.h"

#include "kernels/device/compiled.h"

namespace shoal::kernels {

SHOAL_APPLIED(PackBits)
SHOAL_APPLIED(JoinObservations)
SHOAL_APPLIED(IntersectFlags)
SHOAL_APPLIED(CopyAgentRows)

}  // namespace shoal::kernels
