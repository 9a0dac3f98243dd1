#include "engine/algorithms/algorithm.h"

namespace shoal::engine {

void read_common_keys(const PolicyKeys& keys, float max_gradient_norm, LearnerSettings& settings) {
  Section& section = keys.section;
  settings.gamma = section.real({"gamma", "The discount."}, 0.99f, {0, 1});
  settings.adam = {
      .learning_rate = section.schedule({"learning_rate", "Adam's step size."}, 1e-3f, {0, 10}, keys.budget),
      .beta1 = section.real({"adam_beta1", "The decay of Adam's first moment."}, 0.9f, {0, 0.9999f}),
      .beta2 = section.real({"adam_beta2", "The decay of Adam's second moment."}, 0.999f, {0, 0.99999f}),
      .epsilon = section.real({"adam_epsilon", "The term that Adam adds to its denominator."}, 1e-5f, {1e-12f, 1}),
      .max_gradient_norm = section.real(
          {"max_gradient_norm", "The norm that the gradient of each update is clipped to; 0 turns clipping off."},
          max_gradient_norm, {0, 1e9f})};
}

}  // namespace shoal::engine
