// Gymnasium's MountainCarContinuous-v0.
#include "hill.h"

namespace shoal::classic {
namespace {

struct ContinuousMountainCar : Hill {
  static constexpr const char* summary = "Rock a weak car out of a valley, with as little fuel as possible.";

  explicit ContinuousMountainCar(Setup& setup) : Hill(setup, 999, ActionSpace::continuous(1, -1, 1), /*goal=*/0.45f) {}

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& car) {
      const auto arrived = drive(car, 0.0015f * car.continuous_action(0));
      const auto asked = car.unbounded_action(0);  // Gymnasium's fuel cost uses the unclipped action
      car.reward((arrived ? car.real(100) : car.real(0)) - 0.1f * asked * asked);
    });
  }
};

}  // namespace

SHOAL_ENVIRONMENT(ContinuousMountainCar)

}  // namespace shoal::classic
