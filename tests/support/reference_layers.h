// Each layer's forward formula, in double precision. The tape takes the gradient.
#pragma once

#include <functional>
#include <map>

#include "kernels/nn/layer.h"
#include "support/tape.h"

namespace shoal::test::reference {

using Numbers = std::vector<Number>;

/// A network's parameters, as the first numbers of a tape.
struct TapedParameters {
  Number operator[](int offset) const { return {values[offset], &tape, offset}; }
  /// W x + b.
  Numbers affine(const kernels::Linear& linear, const Numbers& x) const;

  const std::vector<double>& values;
  Tape& tape;
};

/// Returns the outputs, without those that are `passed`. `state` holds the parts of `LayerShape::states`, one after
/// another, and is updated.
using LayerFormula =
    std::function<Numbers(const TapedParameters&, const kernels::LayerShape&, const Numbers& x, Numbers& state)>;

/// By the kind's name.
const std::map<std::string, LayerFormula>& layer_formulas();

Number activate(kernels::Activation activation, const Number& x);

}  // namespace shoal::test::reference
