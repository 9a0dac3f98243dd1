// Gymnasium's MountainCar-v0.
#include "hill.h"

namespace shoal::classic {
namespace {

struct MountainCar : Hill {
  static constexpr const char* summary = "Rock a weak car out of a valley, in as few steps as possible.";

  explicit MountainCar(Setup& setup) : Hill(setup, 200, ActionSpace::discrete(3), /*goal=*/0.5f) {}

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& car) {
      drive(car, 0.001f * to_float(car.action() - 1));
      car.reward(-1.f);
    });
  }
};

}  // namespace

SHOAL_ENVIRONMENT(MountainCar)

}  // namespace shoal::classic
