#pragma once

#include "engine/sim/environment.h"

namespace shoal::engine {

/// An agent whose mask allows nothing takes choice 0 and gets no policy gradient. That harms no training, but is seldom
/// what an author meant.
enum class EmptyMasks { kAllowed, kReported };

/// The same environment, with every access audited and its mistakes in `problems`. It runs on the CPU.
std::shared_ptr<const Environment> audited(const std::shared_ptr<const Environment>& env, EmptyMasks masks);

}  // namespace shoal::engine
