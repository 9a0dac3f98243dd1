#include "engine/train/training.h"

#include <fmt/format.h>

#include <limits>

#include "engine/base/hash.h"

namespace shoal::engine {
namespace {

/// Warnings about settings that are allowed, but seldom meant. `iterations` is how many the stage has.
std::string warnings(const Settings& settings, std::int64_t iterations) {
  std::string text;
  const std::int64_t last_start = (iterations - 1) * settings.env_steps_per_iteration();
  for (std::int64_t turn = 0; const PolicySettings& policy : settings.policies) {
    if (policy.learns() && settings.alternate_every > 0 && turn++ * settings.alternate_every >= iterations)
      text += fmt::format("\n  warning: {} gets no turn to learn; lower train.alternate_every", policy.name);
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

std::int64_t iterations_in(const Settings& settings, int stage) {
  const std::int64_t next = stage + 1 < settings.stage_count() ? settings.start_of(stage + 1) : settings.iterations();
  return std::min(next, settings.iterations()) - settings.start_of(stage);
}

/// The weights that a stage starts with, given those that the stage before ended with.
WeightsByName carried_into(const Settings& stage, const WeightsByName& earlier) {
  WeightsByName weights = starting_weights(stage);
  for (const PolicySettings& policy : stage.policies) {
    for (int set = 0; set < policy.sets() && policy.is_carried && !earlier.empty(); ++set) {
      const PolicyWeights& own = earlier.at(earlier.contains(policy.name) ? policy.name : policy.name_of(set));
      weights[policy.name_of(set)] = with_entities(own, policy.architecture, policy.learns()).value_or(own);
    }
  }
  return weights;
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

/// `num_envs`, or for `auto` the most that fit in every stage.
int plan_all_stages(Job& job, const Settings& settings, Training::Checkpoints checkpoints) {
  int envs = kMaxEnvs;
  for (int index = 0; index < settings.stage_count(); ++index) {
    const Settings stage = settings.in_stage(index);
    envs = std::min(envs, plan_envs(job, stage, footprint_of(stage, checkpoints), work_of(stage)));
  }
  return envs;
}

}  // namespace

double weights_bytes(const Settings& settings) {
  double bytes = 0;
  for (const PolicySettings& policy : settings.policies) {
    if (policy.has_weights())
      bytes += 1.0 * sizeof(float) * policy.sets() * kernels::NetworkShape(policy.architecture).parameters();
  }
  return bytes;
}

Training::Training(Settings settings, std::shared_ptr<World> world, Checkpoints checkpoints)
    : settings_(std::move(settings)),
      world_(std::move(world)),
      job_(settings_, {.scope = Job::Scope::kTraining, .world = world_}) {
  settings_.set_num_envs(plan_all_stages(job_, settings_, checkpoints));
  enter(0);
}

void Training::enter(int stage) {
  WeightsByName start = workers_.empty() ? WeightsByName() : weights();
  workers_.resize(job_.devices().size());
  ranks().on_each_device([&](int index) {
    workers_[index].reset();
    if (index == 0) evaluator_.reset();
  });
  while (stage_ < stage) start = carried_into(stage_settings_ = settings_.in_stage(++stage_), start);
  eval_settings_ = stage_settings_;
  eval_settings_.seed = settings_.seed;  // so that all stages are scored on the same episodes
  ranks().on_each_device([&](int index) {
    workers_[index] = std::make_unique<Worker>(stage_settings_, job_.devices()[index],
                                               job_.shards(index, settings_.num_envs), ranks().reducer(index));
    workers_[index]->start(start);
    if (job_.rank() == 0 && index == 0) evaluator_ = make_evaluator(eval_settings_, job_.first_backend());
  });
  ranks().on_each_device([&](int index) { workers_[index]->record(); });
  if (is_timing_) prepare_timing();
}

void Training::prepare_timing() {
  is_timing_ = true;
  ranks().on_each_device([&](int index) { workers_[index]->record(true); });
}

void Training::fit(Settings& settings, int runs_per_device) {
  Job job(settings, {.scope = Job::Scope::kTraining, .sweep_runs = runs_per_device});
  settings.set_num_envs(plan_all_stages(job, settings, Checkpoints::kYes));
}

Metrics Training::iterate(bool timed) {
  Metrics metrics;
  if (!divergence_.empty()) throw Diverged(divergence_);
  if (const int stage = settings_.stage_after(iteration_); stage > stage_) enter(stage);
  const Environment& env = *stage_settings_.environment;
  ranks().on_each_device([&](int index) {  // all workers get the same sums, and so the same result
    try {
      Metrics own = workers_[index]->iterate(iteration_in_stage(), timed);
      if (index == 0) metrics = std::move(own);
    } catch (const Diverged& error) {
      if (index == 0) divergence_ = error.what();
    }
  });
  if (env.problems) {
    const std::vector<std::string> problems = env.problems();
    if (ranks().any_rank(!problems.empty())) {
      throw std::runtime_error(fmt::format("{} made a mistake in iteration {}: {}", env.spec.name, iteration_ + 1,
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
    if (stage_settings_.policies[index].learns())
      result.policies[index].source = fmt::format("iteration {}", iteration_);
  }
  result.device = job_.describe(1);
  return result;
}

Metrics Training::counts() const {
  const std::int64_t env_steps = iteration_ * settings_.env_steps_per_iteration();
  if (settings_.stages.empty()) return {iteration_, env_steps, env_steps * settings_.environment->spec.agents, {}, {}};
  std::int64_t agent_steps = 0;
  for (int stage = 0; stage <= stage_; ++stage) {
    const std::int64_t iterations =
        (stage < stage_ ? settings_.start_of(stage + 1) : iteration_) - settings_.start_of(stage);
    agent_steps +=
        iterations * settings_.env_steps_per_iteration() * settings_.stages[stage].settings.environment->spec.agents;
  }
  return {iteration_, env_steps, agent_steps, {}, {}, stage_ + 1};
}

std::map<std::string, std::string> Training::remarks() const {
  std::map<std::string, std::string> remarks;
  if (const auto opponents = opponents_of(stage_settings_.league); !opponents.empty())
    remarks[kOpponentsRemark] = describe_networks(opponents);
  if (!settings_.stages.empty()) remarks[kStageRemark] = std::to_string(stage_ + 1);
  if (std::ranges::any_of(settings_.policies, &PolicySettings::is_paired)) remarks[kPairedRemark] = "true";
  return remarks;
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
  for (const auto& worker : workers_) all.push_back(worker->state_dict(iteration_in_stage()));
  return all;
}

void Training::restore(std::int64_t iteration, const std::function<void(const StateDict::Item&)>& fill) {
  if (const int stage = settings_.stage_after(iteration - 1); stage > stage_) enter(stage);
  iteration_ = iteration;
  ranks().on_each_device([&](int index) { workers_[index]->restore(iteration_in_stage(), fill); });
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
  std::string text = fmt::format("{} x {} on {}", settings_.num_envs, settings_.environment->spec.name,
                                 job_.describe(settings_.num_envs));
  if (!settings_.stages.empty()) {
    const std::string& name = settings_.stages[stage_].name;
    text += fmt::format("\n  stage {} of {}{}{}", stage_ + 1, settings_.stage_count(), name.empty() ? "" : ": ", name);
  }
  text += workers_.front()->describe_policies() + warnings(stage_settings_, iterations_in(settings_, stage_));
  for (int stage = stage_ + 1; stage < settings_.stage_count(); ++stage) {
    if (iterations_in(settings_, stage) <= 0)
      text += fmt::format("\n  warning: stage {} gets no iteration; raise the budget, or lower num_envs", stage + 1);
  }
  return text;
}

}  // namespace shoal::engine
