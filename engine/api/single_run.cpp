#include <fmt/format.h>

#include "engine/api/runs.h"
#include "engine/config/yaml.h"
#include "engine/report/formats.h"
#include "engine/settings/settings.h"
#include "engine/train/ownership.h"
#include "engine/train/resumption.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;
using IfTaken = RunOptions::IfTaken;

constexpr int kTimedEvery = 16;  // iterations
constexpr std::chrono::minutes kReportPeriod{5};

bool holds_same_weights(const fs::path& file, const WeightsByName& weights) {
  try {
    return std::ranges::equal(load_weights(file), weights, [](const auto& saved, const auto& own) {
      return saved.first == own.first && saved.second.parameters == own.second.parameters;
    });
  } catch (const ConfigError&) {
    return false;
  }
}

/// Whether `source` is the run's folder, or weights that the run has written.
bool is_result_of(const fs::path& folder, const fs::path& source) {
  std::error_code missing;
  const auto is = [&](const fs::path& own) { return fs::equivalent(source, own, missing); };
  const auto is_in = [&](const char* inner) { return is(folder / inner / source.filename()); };
  return is(folder) || is(folder / RunFolder::kWeights) || is(folder / RunFolder::kBestWeights) ||
         is_in(RunFolder::kCheckpoints) || is_in(RunFolder::kKeptWeights);
}

std::string networks_of(const Settings& settings) {
  std::map<std::string, Architecture> networks;
  for (const PolicySettings& policy : settings.policies) {
    for (int set = 0; set < policy.sets() && policy.has_weights(); ++set)
      networks[policy.name_of(set)] = policy.architecture;
  }
  return describe_networks(networks);
}

}  // namespace

bool has_reached_target(const Settings& settings, const fs::path& folder, std::int64_t iteration) {
  const std::optional<double> score =
      settings.eval.target ? logged_score(folder, iteration, settings.eval.metric) : std::nullopt;
  return score && settings.reaches_target(*score, iteration);
}

void expect_sources(const Settings& settings, const fs::path& folder, bool has_checkpoint) {
  expect_free_names(folder, settings);
  // A checkpoint holds nothing of what a later stage loads.
  const CheckpointList saved = has_checkpoint ? list_checkpoints(folder) : CheckpointList();
  const int reached = saved.empty() ? 0 : settings.stage_after(saved.begin()->first - 1);
  for (int stage = 0; stage < std::ssize(settings.stages); ++stage)
    expect_sources(settings.in_stage(stage), folder, has_checkpoint && stage <= reached);
  for (const SavedOpponent& opponent : settings.league.saved) {
    if (is_result_of(folder, opponent.path))
      throw ConfigError("the run would replace weights that league.opponents names; choose another folder with --out");
    if (opponent.is_gone && !has_checkpoint) {
      throw ConfigError(fmt::format("{} has no checkpoint, so it needs the opponent {} as it was; put that back",
                                    folder.string(), opponent.path.string()));
    }
  }
  const bool is_staged = settings.resolved.find("stage") != nullptr;
  for (const PolicySettings& policy : settings.policies) {
    if (is_result_of(folder, policy.loaded_from)) {
      throw ConfigError(fmt::format(
          "the run would replace the weights that the policy {} loads; choose another folder with --out", policy.name));
    }
    // A frozen policy's weights are the same in every run of a sweep unless they are paired, so another run's copy will
    // do.
    if (policy.source_is_gone && (policy.learns() || policy.is_paired || is_staged) && !has_checkpoint) {
      throw ConfigError(fmt::format(
          "{} has no checkpoint, so it needs {}, which the policy {} loads; put that back, or leave this seed out",
          folder.string(), policy.loaded_from.string(), policy.name));
    }
  }
}

SingleRun::SingleRun(Settings settings, Fingerprints fingerprints, RunOptions options, std::shared_ptr<World> world)
    : fingerprints_(std::move(fingerprints)), options_(std::move(options)) {
  if (world->rank() == 0) folder_ = claim_.emplace(options_.folder, options_.if_taken).folder();
  std::optional<Resumption> resumption;
  const bool has_checkpoint =
      options_.if_taken == IfTaken::kResume && resumption.emplace(options_.folder).adapt(settings, fingerprints_);
  if (claim_) expect_sources(settings, folder_->path(), has_checkpoint);
  training_ = std::make_shared<Training>(std::move(settings), std::move(world), Training::Checkpoints::kYes);
  if (training_->can_time_stages()) training_->prepare_timing();
  if (resumption) resumption->restore(*training_);

  const Job& job = training_->job();
  const auto number = static_cast<int>(training_->ranks().gather({claim_ ? claim_->number() : 0.0}).front());
  if (options_.if_taken == IfTaken::kRenumber) options_.folder = RunFolder::numbered(options_.folder, number);
  run_ = {.folder = options_.folder,
          .seed = training_->settings().seed,
          .rank = job.rank(),
          .world_size = job.group().size,
          .replicas = job.device_count(),
          .metrics = training_->counts(),
          .resumed_from_iteration = training_->iteration(),
          .finished = training_->iteration() >= training_->settings().iterations()};
  if (!folder_) {
    create_folder(run_.folder);  // rank 0's may be on another file system
    folder_.emplace(run_.folder);
  }
  if (claim_) run_.seconds = seconds_to_reach(folder_->path(), run_.resumed_from_iteration);
  run_.earlier_seconds = run_.seconds.value_or(0);
  if (resumption) run_.notes = resumption->notes();
  if (run_.finished) {
    run_.notes.push_back(fmt::format("the budget is spent; {}raise train.{} to train on",
                                     training_->settings().stages.empty() ? "" : "resume the run's config.yaml and ",
                                     training_->settings().given_iterations ? "iterations" : "env_steps"));
  } else if (training_->settings().eval.target) {
    run_.finished = training_->ranks().any_rank(
        claim_ && has_reached_target(training_->settings(), folder_->path(), run_.resumed_from_iteration));
    if (run_.finished) run_.notes.emplace_back("the target is reached; raise eval.target to train on");
  }
}

Run SingleRun::train() {
  const int checkpoint_every = training_->settings().checkpoint_every;
  const Trainer trainer = Training::as_trainer(training_);
  begin();
  if (options_.on_start) options_.on_start(run_, trainer);

  RunLog::Clock::time_point reported = RunLog::Clock::now();
  for (bool last = run_.finished; !last;) {
    iterate();
    evaluate_if_due();
    keep_weights_if_due();
    const bool goes_on = !options_.on_iteration || options_.on_iteration(run_, trainer);
    last = training_->ranks().any_rank(!goes_on || (options_.stop != nullptr && *options_.stop)) || run_.finished;
    if (last || (checkpoint_every > 0 && training_->iteration() % checkpoint_every == 0)) save_checkpoint();
    if (!last && RunLog::Clock::now() - reported >= kReportPeriod) {
      write_report();
      reported = RunLog::Clock::now();
    }
  }
  training_->check_replicas();
  if (log_) run_.seconds = log_->seconds();
  if (log_) write_report();
  training_->ranks().any_rank(false);  // a rank that had left would not notice if rank 0 got stuck
  run_.folder = folder_->path();
  return run_;
}

/// The steps are ordered so that the folder can be resumed wherever the process is killed.
void SingleRun::begin() {
  Collectives& ranks = training_->ranks();
  if (claim_ && options_.if_taken == IfTaken::kOverwrite) claim_->clear();
  // With nothing to train, later files stay in place: they may still be being copied from another machine.
  if (ranks.any_rank(run_.finished && went_further())) return;
  if (claim_) set_aside_later_files();
  ranks.any_rank(false);  // after this barrier, other ranks find later files only on their own file systems
  if (!claim_) return options_.if_taken == IfTaken::kOverwrite ? remove_checkpoints(*folder_) : set_aside_later_files();

  log_.emplace(*folder_, run_.metrics);
  for (const fs::path& file : kept_weights_after(folder_->path(), run_.resumed_from_iteration))
    folder_->remove(RunFolder::kKeptWeights / file.filename());
  if (const EvalSettings& eval = training_->settings().eval; eval.every > 0 && eval.keeps_best)
    best_.emplace(*folder_, eval);
  if (latest_counts(folder_->path()).iteration < run_.resumed_from_iteration)
    run_.notes.push_back(fmt::format("{} ends before the checkpoint, so it will have a gap", RunFolder::kMetrics));
  if (run_.resumed_from_iteration > 0) save_weights();
  wrote_config_ = !run_.finished || !RunFolder::holds_run(folder_->path());
  if (wrote_config_) folder_->replace(RunFolder::kConfig, emit_yaml(training_->settings().resolved));
}

/// Whether the folder shows that a checkpoint later than the one resumed from was written, or was due.
bool SingleRun::went_further() const {
  const CheckpointList saved = list_checkpoints(folder_->path());
  if (!saved.empty() && saved.begin()->first > run_.resumed_from_iteration) return true;
  const int period = run_.finished ? 0 : training_->settings().checkpoint_every;
  return (run_.finished || period > 0) &&
         latest_counts(folder_->path()).iteration > run_.resumed_from_iteration + period;
}

/// Keeps whatever the run would otherwise replace, and could not make again from its checkpoint.
void SingleRun::set_aside_later_files() {
  const fs::path weights = folder_->path() / RunFolder::kWeights;
  const bool has_other_weights = claim_ && fs::exists(weights) && !holds_same_weights(weights, training_->weights());
  CheckpointList later = list_checkpoints(folder_->path());
  later.erase(later.lower_bound(run_.resumed_from_iteration), later.end());
  if (later.empty() && !has_other_weights && !(claim_ && went_further())) return;

  const fs::path name = folder_->path() / "set-aside";
  const Folder aside(RunFolder::numbered(name, RunFolder::create_numbered(name)));
  for (const char* log : {RunFolder::kConfig, RunFolder::kMetrics, RunFolder::kTiming, RunFolder::kEvaluations,
                          RunFolder::kBestWeights}) {
    if (claim_ && fs::exists(folder_->path() / log)) aside.replace(log, MappedFile(folder_->path() / log).bytes());
  }
  if (has_other_weights) folder_->move(RunFolder::kWeights, aside);
  for (const fs::path& file :
       claim_ ? kept_weights_after(folder_->path(), run_.resumed_from_iteration) : std::vector<fs::path>())
    folder_->child(RunFolder::kKeptWeights).move(file.filename(), aside.child(RunFolder::kKeptWeights));
  for (const auto& [iteration, files] : later) {
    for (const fs::path& file : files)
      folder_->child(RunFolder::kCheckpoints).move(file.filename(), aside.child(RunFolder::kCheckpoints));
  }
  run_.notes.push_back(fmt::format("{} keeps the files that this start would have replaced", aside.path().string()));
}

void SingleRun::iterate() {
  const bool timed =
      training_->can_time_stages() && (training_->iteration() - run_.resumed_from_iteration) % kTimedEvery == 0;
  try {
    run_.metrics = training_->iterate(timed);
  } catch (const Diverged&) {
    save_weights();
    write_report();
    training_->ranks().any_rank(true);  // a launcher ends all ranks once one has failed
    throw;
  }
  run_.finished = training_->iteration() >= training_->settings().iterations();
  if (!log_) return;
  if (timed) log_->set_stages(training_->stage_shares());
  log_->add(run_.metrics);
}

void SingleRun::evaluate_if_due() {
  const EvalSettings& eval = training_->settings().eval;
  run_.evaluation.reset();
  if (eval.every == 0 || (training_->iteration() % eval.every != 0 && !run_.finished)) return;
  bool is_enough = false;
  if (log_) {
    const Evaluation& evaluation = run_.evaluation.emplace(training_->evaluate());
    log_->add(evaluation);
    if (best_) best_->offer(score_of(evaluation, eval.metric), *training_);
    is_enough =
        eval.target && training_->settings().reaches_target(score_of(evaluation, eval.metric), training_->iteration());
  }
  if (!training_->ranks().any_rank(is_enough)) return;
  run_.finished = true;
  run_.notes.push_back(fmt::format("the evaluation after iteration {} reached eval.target", training_->iteration()));
}

void SingleRun::keep_weights_if_due() const {
  const int period = training_->settings().weights_every;
  if (!claim_ || period == 0 || training_->iteration() % period != 0) return;
  claim_->lock().expect_held();
  folder_->child(RunFolder::kKeptWeights)
      .replace(checkpoint_name(training_->iteration(), 0),
               serialize_weights(training_->weights(), training_->remarks()));
}

void SingleRun::save_checkpoint() {
  const RunLog::Clock::time_point start = RunLog::Clock::now();
  const std::int64_t iteration = training_->iteration();
  std::exception_ptr failure;
  try {
    if (claim_) claim_->lock().expect_held();
    if (log_) log_->flush_to_disk();
    write_checkpoint(
        folder_->child(RunFolder::kCheckpoints), checkpoint_name(iteration, run_.rank),
        {iteration, portable_keys(training_->stage_settings().resolved), training_->own_envs(), fingerprints_,
         networks_of(training_->stage_settings()), training_->is_fp32_on_cpu(), training_->remarks()},
        training_->state_dicts());
  } catch (const std::runtime_error&) {
    failure = std::current_exception();
  }
  const std::vector<double> failed = training_->ranks().gather({failure ? 1.0 : 0.0});
  if (failure) std::rethrow_exception(failure);
  if (const auto rank = std::ranges::find(failed, 1.0); rank != failed.end())
    throw std::runtime_error(fmt::format("rank {} could not write its part of a checkpoint", rank - failed.begin()));
  save_weights();
  prune_checkpoints(*folder_, iteration, training_->settings().keep_checkpoints);
  if (!log_) return;
  log_->count_checkpoint(RunLog::Clock::now() - start);
  if (!log_->is_in_place()) {
    throw std::runtime_error(fmt::format(
        "{} was deleted or replaced while the run went on; iteration {} is saved, so pass --resume to go on",
        (folder_->path() / RunFolder::kMetrics).string(), iteration));
  }
}

void SingleRun::save_weights() const {
  if (!claim_) return;
  claim_->lock().expect_held();
  folder_->replace(RunFolder::kWeights, serialize_weights(training_->weights(), training_->remarks()));
}

void SingleRun::write_report() {
  try {
    if (!claim_) return;
    claim_->lock().expect_held();
    folder_->replace(RunFolder::kReport, run_report(folder_->path(), /*trust_plugin=*/wrote_config_));
  } catch (const std::exception& error) {  // no reason to end a run
    const std::string note = fmt::format("{} was not written: {}", RunFolder::kReport, error.what());
    if (std::ranges::count(run_.notes, note) == 0) run_.notes.push_back(note);
  }
}

}  // namespace shoal::engine
