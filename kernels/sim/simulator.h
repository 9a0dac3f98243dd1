#pragma once

#include "kernels/device/backend.h"
#include "kernels/sim/actions.h"

namespace shoal::kernels {

/// Which 32-bit word of which environment's state.
struct StateAddress {
  int offset, count;  // of the field's component
  int env, index;
};

/// Runs an environment's compiled kernels on a batch, and decides how the batch's state lies in memory.
class Simulator {
 public:
  virtual ~Simulator() = default;

  /// How many environments are interleaved in one tile of the state. The state holds a whole number of tiles.
  virtual int tile() const = 0;
  virtual std::size_t state_index(const StateAddress& address) const = 0;
  virtual void run(const detail::SimArgs& args) const = 0;
  virtual void act_uniformly(const ActBatch& batch) const = 0;
};

namespace cpu {
/// Gives the rows uniformly random legal actions.
void act_uniformly(const ActBatch& batch, IndexRange rows);
}  // namespace cpu

/// `objects` are the environment's variants, on the host, and must outlive the simulator.
template <class D>
std::unique_ptr<Simulator> make_simulator(Backend backend, const detail::EnvKernels& kernels, const void* objects,
                                          const detail::SimShape& shape, int envs);

}  // namespace shoal::kernels
