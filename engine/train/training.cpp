#include "engine/train/training.h"

#include <fmt/format.h>

#include <limits>

#include "engine/base/hash.h"

namespace shoal::engine {
namespace {

/// Warnings about settings that are allowed, but seldom meant.
std::string warnings(const Settings& settings) {
  std::string text;
  const std::int64_t last_start = (settings.iterations() - 1) * settings.env_steps_per_iteration();
  for (const PolicySettings& policy : settings.policies) {
    if (policy.learns() && policy.learner->steps_before_learning() > last_start) {
      text += fmt::format("\n  warning: {} learns nothing, since the run ends within its warmup_steps", policy.name);
    }
    const Schedule::Point end = policy.learner->adam.learning_rate.points.back();
    if (!policy.learns() || end.value != 0 || end.time(settings.schedule_steps()) > last_start) continue;
    text += fmt::format(
        "\n  warning: the learning_rate of {} is 0 from {} env steps on; lower the budget, or end the schedule at 100%",
        policy.name, end.time(settings.schedule_steps()));
  }
  return text;
}

/// The host memory that a checkpoint needs. Arrays pass through the host one at a time, each copied to change its
/// layout, and the simulation's state is held throughout.
double checkpoint_staging(Worker& worker) {
  double state = 0;
  double largest = 0;
  const StateDict state_dict = worker.state_dict(std::numeric_limits<int>::max());
  for (const StateDict::Item& item : state_dict.items()) {
    const double bytes = static_cast<double>(item.type.bytes()) * (item.envs ? item.envs->size() : 1);
    const bool is_state = item.name.starts_with("env.");
    if (is_state) state += bytes;
    largest = std::max(largest, (is_state ? 3 : 2) * bytes);
  }
  return state + largest;
}

std::unique_ptr<Evaluator> make_evaluator(const Settings& settings, kernels::Backend backend) {
  if (settings.eval.every == 0) return nullptr;
  const int episodes = settings.eval.episodes;
  const int waves = kernels::divide_up(episodes, Evaluator::envs_for(settings, episodes));
  return std::make_unique<Evaluator>(settings, backend, kernels::divide_up(episodes, waves), settings.eval.greedy);
}

Footprint footprint_of(const Settings& settings, Training::Checkpoints checkpoints) {
  return [&, checkpoints](DryRun& device, const std::vector<kernels::IndexRange>& shards, int num_envs) {
    Settings trial = settings;
    trial.num_envs = num_envs;
    Worker worker(trial, device.backend(), shards, device.reducer());
    for (const bool timed : {false, true}) device.add_graph([&] { worker.queue_iteration(timed); });
    make_evaluator(trial, device.backend());
    if (device.backend().is_gpu()) return;
    constexpr double kCopiesOfWeights = 4;  // as they are initialised, or packed for a file
    const double weights = kCopiesOfWeights * weights_bytes(settings);
    device.add_host_copies(checkpoints == Training::Checkpoints::kYes ? std::max(weights, checkpoint_staging(worker))
                                                                      : weights);
  };
}

Work work_of(const Settings& settings) {
  const auto learns_sequences = [](const PolicySettings& policy) {
    return policy.learns() && kernels::NetworkShape(policy.architecture).is_recurrent();
  };
  return std::ranges::any_of(settings.policies, learns_sequences) ? Work::kSequences : Work::kSteps;
}

}  // namespace

double weights_bytes(const Settings& settings) {
  double bytes = 0;
  for (const PolicySettings& policy : settings.policies) {
    if (policy.has_network())
      bytes += 1.0 * sizeof(float) * policy.sets() * kernels::NetworkShape(policy.architecture).parameters();
  }
  return bytes;
}

Training::Training(Settings settings, std::shared_ptr<World> world, Checkpoints checkpoints)
    : settings_(std::move(settings)),
      world_(std::move(world)),
      job_(settings_, {.scope = Job::Scope::kTraining, .world = world_}) {
  settings_.set_num_envs(plan_envs(job_, settings_, footprint_of(settings_, checkpoints), work_of(settings_)));
  const WeightsByName weights = starting_weights(settings_);
  workers_.resize(job_.devices().size());
  ranks().on_each_device([&](int index) {
    workers_[index] = std::make_unique<Worker>(settings_, job_.devices()[index], job_.shards(index, settings_.num_envs),
                                               ranks().reducer(index));
    workers_[index]->start(weights);
    if (job_.rank() == 0 && index == 0) evaluator_ = make_evaluator(settings_, job_.first_backend());
  });
  ranks().on_each_device([&](int index) { workers_[index]->record(); });
}

void Training::fit(Settings& settings, int runs_per_device) {
  Job job(settings, {.scope = Job::Scope::kTraining, .sweep_runs = runs_per_device});
  settings.set_num_envs(plan_envs(job, settings, footprint_of(settings, Checkpoints::kYes), work_of(settings)));
}

Metrics Training::iterate(bool timed) {
  Metrics metrics;
  if (!divergence_.empty()) throw Diverged(divergence_);
  ranks().on_each_device([&](int index) {  // all workers get the same sums, and so the same result
    try {
      Metrics own = workers_[index]->iterate(iteration_, timed);
      if (index == 0) metrics = std::move(own);
    } catch (const Diverged& error) {
      if (index == 0) divergence_ = error.what();
    }
  });
  if (settings_.environment->problems) {
    const std::vector<std::string> problems = settings_.environment->problems();
    if (ranks().any_rank(!problems.empty())) {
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

Evaluation Training::evaluate() {
  Evaluation result;
  const auto play = [&](int index) {
    if (index == 0) result = evaluator_->play_held_out(workers_.front()->models(), settings_.eval.episodes);
  };
  job_.devices().threads().run(play, [] {});
  for (std::size_t index = 0; index < result.policies.size(); ++index) {
    if (settings_.policies[index].learns()) result.policies[index].source = fmt::format("iteration {}", iteration_);
  }
  result.device = job_.describe(1);
  return result;
}

Metrics Training::counts() const {
  const std::int64_t env_steps = iteration_ * settings_.env_steps_per_iteration();
  return {iteration_, env_steps, env_steps * settings_.environment->spec.agents, {}, {}};
}

std::vector<kernels::IndexRange> Training::own_envs() const {
  std::vector<kernels::IndexRange> envs;
  for (int index = 0; index < std::ssize(workers_); ++index)
    std::ranges::copy(job_.shards(index, settings_.num_envs), std::back_inserter(envs));
  return envs;
}

std::vector<StateDict> Training::state_dicts() {
  std::vector<StateDict> all;
  all.reserve(workers_.size());
  for (const auto& worker : workers_) all.push_back(worker->state_dict(iteration_));
  return all;
}

void Training::restore(std::int64_t iteration, const std::function<void(const StateDict::Item&)>& fill) {
  ranks().on_each_device([&](int index) { workers_[index]->restore(iteration, fill); });
  iteration_ = iteration;
}

void Training::check_replicas() {
  if (job_.device_count() == 1) return;
  std::vector<double> hashes;
  for (const auto& worker : workers_) {
    std::uint64_t hash = kEmptyHash;
    for (const auto& policy : worker->download_weights()) hash = mix(hash, hash_of(policy.second));
    hashes.push_back(static_cast<double>(hash >> 11));  // 53 bits, which a double holds exactly
  }
  hashes = ranks().gather(hashes);
  const auto odd = std::ranges::find_if(hashes, [&](double hash) { return hash != hashes.front(); });
  if (odd == hashes.end()) return;
  throw std::runtime_error(
      fmt::format("the weights on device {} of the job differ from those on the first, which were "
                  "saved; run every rank with the same build and C library",
                  odd - hashes.begin()));
}

std::string Training::description() const {
  return fmt::format("{} x {} on {}{}{}", settings_.num_envs, settings_.environment->spec.name,
                     job_.describe(settings_.num_envs), workers_.front()->describe_policies(), warnings(settings_));
}

}  // namespace shoal::engine
