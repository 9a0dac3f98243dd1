#pragma once

#include <algorithm>

#include "common/inputs.h"

namespace shoal::kernels::cpu {

/// `first` is the normaliser's index of the first value.
inline void normalize(const Normalizer& normalizer, int first, const float* from, int size, float* to) {
  using detail::load_lanes;
  if (size < kLanes) {
    for (int i = 0; i < size; ++i) to[i] = normalizer.apply(from[i], first + i);
    return;
  }
  for (int done = 0; done < size; done += kLanes) {
    const int i = std::min(done, size - kLanes);  // the last vector overlaps the one before
    detail::store_lanes(to + i, normalizer.apply(load_lanes(from + i), load_lanes(normalizer.mean + first + i),
                                                 load_lanes(normalizer.scale + first + i)));
  }
}

/// Every `Inputs::column` of a row, in vectors. Call it within `vectorized`.
inline void gather_row(const Inputs& inputs, int row, float* to) {
  const int observed = inputs.observation_size;
  for (int i = observed / kLanes * kLanes; i < inputs.stride; i += kLanes)
    detail::store_lanes(to + i, detail::FloatLanes{});
  normalize(inputs.normalizer, 0, inputs.observation(row), observed, to);
  if (inputs.ids > 0) to[observed + row % inputs.ids] = 1;
  if (inputs.state_size > 0)
    normalize(inputs.normalizer, observed, inputs.state(row), inputs.state_size, to + observed + inputs.ids);
}

}  // namespace shoal::kernels::cpu
