#include "learn/training.h"

#include <fmt/format.h>

#include <limits>

#include "run/hash.h"

namespace shoal::learn {
namespace {

/// What is allowed, but seldom meant.
std::string warnings(const config::Settings& settings) {
  std::string text;
  const std::int64_t last_start = (settings.iterations() - 1) * settings.env_steps_per_iteration();
  for (const config::PolicySettings& policy : settings.policies) {
    if (policy.learns() && policy.ddpg.warmup_steps > last_start) {
      text += fmt::format("\n  warning: {} learns nothing, since the run ends within its warmup_steps", policy.name);
    }
    const config::Curve::Point end = policy.adam.learning_rate.points.back();
    if (!policy.learns() || end.value != 0 || end.time(settings.schedule_steps()) > last_start) continue;
    text += fmt::format(
        "\n  warning: the learning_rate of {} is 0 from {} env steps on; lower the budget, or end the schedule at 100%",
        policy.name, end.time(settings.schedule_steps()));
  }
  return text;
}

/// A checkpoint passes through the host an array at a time, and each is copied to change its layout. The simulation's
/// state is held meanwhile.
double checkpoint_staging(Worker& worker) {
  double state = 0;
  double largest = 0;
  const Inventory inventory = worker.inventory(std::numeric_limits<int>::max());
  for (const Inventory::Item& item : inventory.items()) {
    const double bytes = static_cast<double>(item.type.bytes()) * (item.envs ? item.envs->size() : 1);
    const bool is_state = item.name.starts_with("env.");
    if (is_state) state += bytes;
    largest = std::max(largest, (is_state ? 3 : 2) * bytes);
  }
  return state + largest;
}

distributed::Footprint footprint_of(const config::Settings& settings, Training::Checkpoints checkpoints) {
  return [&, checkpoints](distributed::DryRun& device, const std::vector<kernels::IndexRange>& shards, int num_envs) {
    config::Settings trial = settings;
    trial.num_envs = num_envs;
    Worker worker(trial, {}, device, shards, device.reducer());
    worker.record();
    worker.record(/*timed=*/true);
    if (device.ordinal() >= 0) return;
    constexpr double kCopiesOfWeights = 4;  // as they are initialised, or packed for a file
    const double weights = kCopiesOfWeights * weights_bytes(settings);
    device.add_host_copies(checkpoints == Training::Checkpoints::kYes ? std::max(weights, checkpoint_staging(worker))
                                                                      : weights);
  };
}

}  // namespace

double weights_bytes(const config::Settings& settings) {
  double bytes = 0;
  for (const config::PolicySettings& policy : settings.policies) {
    if (policy.has_network()) bytes += 1.0 * sizeof(float) * kernels::NetworkShape(policy.architecture).parameters;
  }
  return bytes;
}

Training::Training(config::Settings settings, std::shared_ptr<distributed::World> world, Checkpoints checkpoints)
    : settings_(std::move(settings)), world_(std::move(world)) {
  job_.emplace(settings_, distributed::Job::Options{.scope = distributed::Job::Scope::kTraining,
                                                    .footprint = footprint_of(settings_, checkpoints),
                                                    .world = world_});
  const WeightsByName weights = starting_weights(settings_);
  workers_.resize(job_->size());
  job_->on_each_device([&](int index) {
    const distributed::Job::Device& device = job_->device(index);
    workers_[index] =
        std::make_unique<Worker>(settings_, weights, *device.backend, device.shards, device.reducer.get());
  });
  job_->on_each_device([&](int index) { workers_[index]->record(); });
}

void Training::fit(config::Settings& settings, int runs_per_device) {
  const distributed::Job job(settings, {.scope = distributed::Job::Scope::kTraining,
                                        .footprint = footprint_of(settings, Checkpoints::kYes),
                                        .sweep_runs = runs_per_device});
}

Metrics Training::iterate(bool timed) {
  Metrics metrics;
  if (!divergence_.empty()) throw Diverged(divergence_);
  job_->on_each_device([&](int index) {  // every worker has the sums over all, and comes to the same end
    try {
      Metrics own = workers_[index]->iterate(iteration_, timed);
      if (index == 0) metrics = std::move(own);
    } catch (const Diverged& error) {
      if (index == 0) divergence_ = error.what();
    }
  });
  if (settings_.environment->problems) {
    const std::vector<std::string> problems = settings_.environment->problems();
    if (job_->any_rank(!problems.empty())) {
      throw std::runtime_error(fmt::format("{} made a mistake in iteration {}: {}", settings_.environment->spec.name,
                                           iteration_ + 1,
                                           problems.empty() ? "another rank says which" : problems.front()));
    }
  }
  if (!divergence_.empty()) throw Diverged(divergence_);
  ++iteration_;
  Metrics counted = counts();
  counted.policies = std::move(metrics.policies);
  counted.environment = std::move(metrics.environment);
  return counted;
}

Metrics Training::counts() const {
  const std::int64_t env_steps = iteration_ * settings_.env_steps_per_iteration();
  return {iteration_, env_steps, env_steps * settings_.environment->spec.agents, {}, {}};
}

std::vector<kernels::IndexRange> Training::own_envs() const {
  std::vector<kernels::IndexRange> envs;
  for (int index = 0; index < job_->size(); ++index)
    std::ranges::copy(job_->device(index).shards, std::back_inserter(envs));
  return envs;
}

std::vector<Inventory> Training::inventories() {
  std::vector<Inventory> all;
  all.reserve(workers_.size());
  for (const auto& worker : workers_) all.push_back(worker->inventory(iteration_));
  return all;
}

void Training::restore(std::int64_t iteration, const std::function<void(const Inventory::Item&)>& fill) {
  job_->on_each_device([&](int index) { workers_[index]->restore(iteration, fill); });
  iteration_ = iteration;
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
