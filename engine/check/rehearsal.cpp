#include "check/rehearsal.h"

#include "cpu/cpu_backend.h"

namespace shoal::checking {

Rehearsal::Rehearsal(const std::shared_ptr<const sim::Environment>& env)
    : auditor_(env, problems_),
      one_thread_(kernels::cpu::make_backend(1)),
      shard_(*one_thread_, auditor_.audited(), sim::team_per_group(env->spec), {.envs = {0, 1}, .auto_reset = false}) {}

void Rehearsal::expect_in_range(const State& state) {
  shard_.reset();
  for (const auto& [index, words] : state) {
    if (!words.empty()) shard_.write_state(index, words);
  }
  shard_.observe();
  shard_.step();
  if (!auditor_.stray_index().empty()) throw ConfigError("its state is out of range: " + auditor_.stray_index());
}

}  // namespace shoal::checking
