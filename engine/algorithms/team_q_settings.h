#pragma once

#include "engine/algorithms/algorithm.h"
#include "engine/algorithms/td_errors.h"

namespace shoal::engine {

/// The keys of every learner of action values.
struct TeamQSettings {
  static void set_defaults(Architecture& network, int central_state_size);
  static const char* unmet_need(const Architecture& network);

  void read_q_keys(const PolicyKeys& keys, float gamma, float default_lambda, bool is_team);

  std::string describe_team() const;

  /// `sums` are those of the optimizer.
  static UpdateMetrics metrics_of(const ValueFit& fit, const kernels::UpdateSums& sums, float learning_rate,
                                  float epsilon);

  Schedule epsilon;
  int sequence_steps = 1;
  TdOptions td = {};
};

}  // namespace shoal::engine
