// The instruction sets that Highway compiles for. Include it before Highway.
#pragma once

// Accumulators are arrays of vectors, which the sizeless types of SVE and RVV cannot form; Arm takes NEON.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_SSSE3)
