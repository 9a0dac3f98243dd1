#pragma once

#include "engine/algorithms/weights.h"

namespace shoal::engine::onnx {

/// The model of docs/exporting.md, as the bytes of its file.
std::string greedy_policy(const std::string& name, const PolicyWeights& weights, bool takes_masks);

}  // namespace shoal::engine::onnx
