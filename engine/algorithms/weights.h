// A policy's networks on the host.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/nn/architecture.h"
#include "kernels/nn/normalizer.h"

namespace shoal::engine {

using kernels::Architecture;

struct PolicyWeights {
  /// `all` are the inputs' moments and then the values'. `scales` are the ones that a device applies to the inputs.
  void set_statistics(std::vector<kernels::Moments> all, std::span<const float> scales);

  Architecture architecture;
  std::vector<float> parameters;          // laid out by the architecture's ParameterTable
  std::vector<kernels::Moments> moments;  // [observation_size + state_size]
  kernels::Moments values = {};           // of the critic's targets, where it normalises them
};

std::uint64_t hash_of(const PolicyWeights& weights);

/// Initialises as the parameter table says, with orthogonal matrices (Saxe et al., 2014) and the same bits on any
/// machine. `stream` tells the policies of one seed apart.
PolicyWeights initial_weights(const Architecture& architecture, std::uint64_t seed, int stream,
                              float initial_constant = 1);

/// The weights of a policy that attends to entities, for the observations of `wanted`, which may have other numbers of
/// them. Empty where anything else about the observations differs, or where the actor, or with `needs_critics` any net,
/// depends on those numbers. A critic that does, and is not needed, is left at 0.
std::optional<PolicyWeights> with_entities(const PolicyWeights& weights, const Architecture& wanted,
                                           bool needs_critics);

}  // namespace shoal::engine
