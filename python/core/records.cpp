#include "bindings.h"

namespace shoal::python {
namespace {

nb::object type(const char* name) { return nb::module_::import_("shoal._records").attr(name); }

nb::tuple tuple(const auto& values) { return nb::tuple(nb::cast(values)); }

nb::object text_or_none(const std::string& text) { return text.empty() ? nb::none() : nb::cast(text); }

const char* dtype_of(ObservationType type) {
  return type == ObservationType::kFloat ? "float32" : type == ObservationType::kByte ? "uint8" : "bool";
}

nb::object record(const GroupSpec& group) {
  return type("GroupSpec")(
      "name"_a = group.name, "agents"_a = tuple(group.agents), "observation_size"_a = group.observation_size,
      "actions"_a = python::record(group.actions), "observation_shape"_a = tuple(group.observation_shape),
      "observation_dtype"_a = dtype_of(group.observation_type), "takes_turns"_a = group.deciders > 0);
}

nb::object record(const StateSpec& state) {
  return type("StateSpec")("name"_a = state.name, "count"_a = state.count, "components"_a = state.components,
                           "is_integer"_a = state.is_integer, "is_per_agent"_a = state.is_per_agent);
}

nb::object record(const ParameterSpec& parameter) {
  return type("ParameterSpec")("name"_a = parameter.name, "accepts"_a = parameter.accepts,
                               "default_value"_a = parameter.default_value, "help"_a = parameter.help);
}

nb::object record(const MetricSpec& metric) {
  return type("MetricSpec")("name"_a = metric.name, "help"_a = metric.help, "labels"_a = tuple(metric.labels));
}

nb::object record(const ScriptSpec& script) {
  return type("ScriptSpec")("name"_a = script.name, "help"_a = script.help, "groups"_a = tuple(script.groups));
}

nb::object record(const PolicyScore& score) {
  return type("PolicyScore")("name"_a = score.name, "source"_a = score.source, "return_mean"_a = score.return_mean,
                             "return_stderr"_a = score.return_stderr, "exit_rate"_a = score.exit_rate);
}

nb::object record(const UpdateMetrics& update) {
  return type("UpdateMetrics")(
      "samples"_a = update.samples, "policy_loss"_a = update.policy_loss, "value_loss"_a = update.value_loss,
      "value_target"_a = update.value_target, "explained_variance"_a = update.explained_variance,
      "gradient_norm"_a = update.gradient_norm, "learning_rate"_a = update.learning_rate, "entropy"_a = update.entropy,
      "approx_kl"_a = update.approx_kl, "clip_fraction"_a = update.clip_fraction, "others"_a = update.others);
}

nb::object record(const PolicyMetrics& policy) {
  return type("PolicyMetrics")("name"_a = policy.name, "episodes"_a = policy.episodes,
                               "return_mean"_a = policy.return_mean, "episode_length"_a = policy.episode_length,
                               "update"_a = policy.update ? record(*policy.update) : nb::none());
}

nb::object record(const Gpu& gpu) {
  return type("Gpu")("ordinal"_a = gpu.ordinal, "name"_a = gpu.name, "uuid"_a = gpu.uuid,
                     "memory_bytes"_a = gpu.memory_bytes, "compute_capability"_a = gpu.compute_capability,
                     "left_out"_a = text_or_none(gpu.left_out));
}

nb::object record(const ScoreSummary& summary) {
  return type("ScoreSummary")("scores"_a = tuple(summary.scores), "mean"_a = summary.mean, "iqm"_a = summary.iqm,
                              "interval"_a = nb::make_tuple(summary.interval[0], summary.interval[1]));
}

nb::object record(const MethodSummary& method) { return record(method.summary); }

nb::object record(const RunGroup& group) {
  return type("RunGroup")("name"_a = group.name, "task"_a = group.task, "method"_a = group.method,
                          "keys"_a = group.keys, "folders"_a = tuple(group.folders), "seeds"_a = tuple(group.seeds),
                          "summary"_a = record(group.summary));
}

nb::dict by_name(const auto& items) {
  nb::dict records;
  for (const auto& item : items) records[item.name.c_str()] = record(item);
  return records;
}

const char* name_of(Placement::Outcome outcome) {
  return outcome == Placement::Outcome::kGpu ? "gpu" : outcome == Placement::Outcome::kCpu ? "cpu" : "error";
}

}  // namespace

nb::object record(const ActionSpace& space) {
  return type("ActionSpace")("choices"_a = tuple(space.choices), "size"_a = space.size, "low"_a = tuple(space.low),
                             "high"_a = tuple(space.high), "masked"_a = space.masked);
}

nb::object record(const EnvSpec& spec) {
  return type("EnvSpec")("name"_a = spec.name, "summary"_a = spec.summary, "parameters"_a = by_name(spec.parameters),
                         "groups"_a = by_name(spec.groups), "state"_a = by_name(spec.state),
                         "metrics"_a = by_name(spec.metrics), "agents"_a = spec.agents,
                         "time_limit"_a = spec.time_limit, "global_state_size"_a = spec.global_state_size,
                         "has_shaped_rewards"_a = spec.has_shaped_rewards, "scripts"_a = by_name(spec.scripts));
}

nb::object record(const Evaluation& evaluation) {
  return type("Evaluation")("episodes"_a = evaluation.episodes, "episode_length"_a = evaluation.episode_length,
                            "policies"_a = by_name(evaluation.policies), "environment"_a = evaluation.environment,
                            "device"_a = evaluation.device, "environment_stderr"_a = evaluation.environment_stderr);
}

nb::object record(const PairedEvaluation& paired) {
  return type("PairedEvaluation")("scores"_a = record(paired.scores), "baseline"_a = record(paired.baseline),
                                  "difference"_a = record(paired.difference));
}

nb::object record(const Metrics& metrics) {
  return type("Metrics")("iteration"_a = metrics.iteration, "env_steps"_a = metrics.env_steps,
                         "agent_steps"_a = metrics.agent_steps, "policies"_a = by_name(metrics.policies),
                         "environment"_a = metrics.environment, "stage"_a = metrics.stage);
}

nb::object record(const Placement& placement) {
  nb::list reported;
  for (const Gpu& gpu : placement.reported) reported.append(record(gpu));
  return type("Placement")("outcome"_a = name_of(placement.outcome), "message"_a = placement.message,
                           "notes"_a = tuple(placement.notes), "reported"_a = nb::tuple(reported),
                           "visible_devices"_a = tuple(placement.visible_devices),
                           "devices"_a = tuple(placement.devices), "launcher"_a = text_or_none(placement.launcher),
                           "rank"_a = placement.rank, "world_size"_a = placement.world_size,
                           "local_rank"_a = placement.local_rank, "threads"_a = placement.threads);
}

nb::object record(const ReplaySummary& replay) {
  return type("ReplaySummary")("episodes"_a = replay.episodes, "env_steps"_a = replay.env_steps,
                               "notes"_a = tuple(replay.notes), "device"_a = replay.device);
}

nb::object record(const Run& run) {
  return type("Run")("folder"_a = run.folder, "seed"_a = run.seed, "rank"_a = run.rank, "world_size"_a = run.world_size,
                     "replicas"_a = run.replicas, "metrics"_a = record(run.metrics),
                     "resumed_from_iteration"_a = run.resumed_from_iteration, "finished"_a = run.finished,
                     "notes"_a = tuple(run.notes), "seconds"_a = run.seconds, "variant"_a = run.variant,
                     "evaluation"_a = run.evaluation ? record(*run.evaluation) : nb::none());
}

nb::object record(const Comparison& comparison) {
  nb::list improvements;
  for (const Improvement& each : comparison.improvements) {
    improvements.append(type("Improvement")("method"_a = each.method, "over"_a = each.over,
                                            "probability"_a = each.probability,
                                            "interval"_a = nb::make_tuple(each.interval[0], each.interval[1])));
  }
  return type("Comparison")("metric"_a = comparison.metric, "evaluated"_a = comparison.evaluated,
                            "groups"_a = by_name(comparison.groups), "methods"_a = by_name(comparison.methods),
                            "normalized"_a = comparison.normalized, "improvements"_a = nb::tuple(improvements));
}

}  // namespace shoal::python
