// Small parts of off-policy learners.
#pragma once

#include "engine/algorithms/model.h"

namespace shoal::engine {

/// Replaces an agent's action by a uniformly random legal one, with some probability.
struct ExploreUniformly {
  kernels::ActBatch batch;
  const float* probability;

  SHOAL_FN void operator()(int row) const {
    if (*probability == 0 || batch.active[row] == 0) return;
    auto random = batch.noise.stream(row / batch.agents, row % batch.agents);
    if (random.uniform() >= *probability) return;
    for (int index = 0, first_choice = 0; index < batch.action_size; ++index) {
      batch.set_uniform(row, index, first_choice, random.uniform());
      if (batch.heads.count > 0) {
        first_choice += batch.heads.sizes[index];
      } else {
        batch.raw_actions[std::size_t{1} * row * batch.action_size + index] =
            batch.bounds[index].unit_of(batch.action<float>(row, index));
      }
    }
  }
};

struct PolyakUpdate {
  float* targets;
  const float* parameters;
  float tau;
  const bool* is_due;

  template <class F>
  SHOAL_FN void operator()(int /*row*/, int index, F /*lanes*/) const {
    if (is_due != nullptr && !*is_due) return;
    const F target = kernels::load<F>(targets + index), learned = kernels::load<F>(parameters + index);
    kernels::store(targets + index, tau == 1 ? learned : target + tau * (learned - target));
  }
};

/// Moves the model's target networks a share `tau` of the way to the learned ones, unless `*is_due`, on the device, is
/// false.
void polyak_update(const auto& device, Model& model, float tau, const bool* is_due) {
  const kernels::Parameters& target = model.target();
  device.each_value(1, target.size, PolyakUpdate{target.values, model.parameters().values, tau, is_due});
  device.refresh(target, {0, target.size});
}

}  // namespace shoal::engine
