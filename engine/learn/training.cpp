#include "learn/training.h"

#include <fmt/format.h>

#include <cmath>

#include "run/hash.h"

namespace shoal::learn {
namespace {

void expect_finite(const Metrics& metrics) {
  for (const PolicyMetrics& policy : metrics.policies) {
    const auto& update = policy.update;
    if (!update || std::isfinite(update->policy_loss + update->value_loss + update->gradient_norm)) continue;
    throw std::runtime_error(
        fmt::format("the loss of the policy {} is not finite in iteration {}; lower its learning_rate "
                    "or the rewards, or look for NaN with `shoal check`",
                    policy.name, metrics.iteration));
  }
}

/// What is allowed, but seldom meant.
std::string warnings(const config::Settings& settings) {
  std::string text;
  const std::int64_t last_start = (settings.iterations() - 1) * settings.env_steps_per_iteration();
  for (const config::PolicySettings& policy : settings.policies) {
    const config::Curve::Point end = policy.adam.learning_rate.points.back();
    if (!policy.learns() || end.value != 0 || end.env_steps > last_start) continue;
    text += fmt::format(
        "\n  warning: the learning_rate of {} is 0 from {} env steps on; raise train.env_steps, or move "
        "the schedule",
        policy.name, end.env_steps);
  }
  return text;
}

distributed::Footprint footprint_of(const config::Settings& settings, const WeightsByName& weights) {
  return [&](kernels::Backend& backend, const std::vector<kernels::IndexRange>& shards) {
    const Worker worker(settings, weights, backend, shards, nullptr);
  };
}

}  // namespace

Training::Training(config::Settings settings, const std::filesystem::path& meeting_folder, std::exception_ptr problem)
    : settings_(std::move(settings)) {
  const WeightsByName weights = starting_weights(settings_);
  job_.emplace(settings_,
               distributed::Job::Options{distributed::Job::Scope::kTraining, footprint_of(settings_, weights),
                                         meeting_folder, std::move(problem)});
  workers_.resize(job_->size());
  job_->on_each_device([&](int index) {
    const distributed::Job::Device& device = job_->device(index);
    workers_[index] =
        std::make_unique<Worker>(settings_, weights, *device.backend, device.shards, device.reducer.get());
  });
  job_->on_each_device([&](int index) { workers_[index]->record(); });
}

void Training::fit(config::Settings& settings, int runs_per_device) {
  const WeightsByName weights = starting_weights(settings);
  const distributed::Job job(settings, {.scope = distributed::Job::Scope::kTraining,
                                        .footprint = footprint_of(settings, weights),
                                        .runs_per_device = runs_per_device});
}

Metrics Training::iterate() {
  Metrics metrics;
  job_->on_each_device([&](int index) {
    Metrics own = workers_[index]->iterate(iteration_);
    if (index == 0) metrics = std::move(own);  // every worker has the sums over all
  });
  metrics.iteration = ++iteration_;
  metrics.env_steps = iteration_ * settings_.env_steps_per_iteration();
  metrics.agent_steps = metrics.env_steps * settings_.environment->spec.agents;
  expect_finite(metrics);
  return metrics;
}

void Training::check_replicas() {
  if (job_->size() * job_->world_size() == 1) return;
  std::vector<double> hashes;
  for (const auto& worker : workers_) {
    std::uint64_t hash = run::kEmptyHash;
    for (const auto& policy : worker->download_weights()) hash = run::mix(hash, hash_of(policy.second));
    hashes.push_back(static_cast<double>(hash >> 11));  // what a double holds exactly
  }
  hashes = job_->gather(hashes);
  const auto odd = std::ranges::find_if(hashes, [&](double hash) { return hash != hashes.front(); });
  if (odd == hashes.end()) return;
  throw std::runtime_error(
      fmt::format("the weights on device {} of the job differ from those on the first, which were "
                  "saved; run every rank with the same build and C library",
                  odd - hashes.begin()));
}

std::string Training::description() const {
  return fmt::format("{} x {} on {}{}{}", settings_.num_envs, settings_.environment->spec.name, job_->description(),
                     workers_.front()->describe_policies(), warnings(settings_));
}

}  // namespace shoal::learn
