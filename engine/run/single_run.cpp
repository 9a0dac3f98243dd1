#include "run/single_run.h"

#include <fmt/format.h>

#include "config/yaml.h"
#include "run/resumption.h"
#include "show/report.h"

namespace shoal::run {
namespace {

namespace fs = std::filesystem;
using IfTaken = RunOptions::IfTaken;

constexpr int kTimedEvery = 16;  // iterations
constexpr std::chrono::minutes kReportPeriod{5};

void expect_sources_survive(const config::Settings& settings, const fs::path& folder) {
  for (const config::PolicySettings& policy : settings.policies) {
    std::error_code missing;
    if (fs::equivalent(policy.loaded_from, folder, missing) ||
        fs::equivalent(policy.loaded_from, folder / RunFolder::kWeights, missing)) {
      throw ConfigError(
          fmt::format("the run would replace the weights that the policy {} loads; choose another folder "
                      "with --out",
                      policy.name));
    }
  }
}

}  // namespace

SingleRun::SingleRun(config::Settings settings, RunOptions options) : options_(std::move(options)) {
  const bool alone = settings.machine.transport == config::MachineSettings::Transport::kNone;
  std::optional<Resumption> resumption;
  std::exception_ptr problem;
  try {
    if (alone || devices::recognize_launch(devices::Variables::of_this_process()).rank == 0) {
      expect_sources_survive(settings, folder_.emplace(options_.folder, options_.if_taken).path());
    }
    if (options_.if_taken == IfTaken::kResume) resumption.emplace(options_.folder).adapt(settings);
  } catch (const std::exception&) {
    problem = std::current_exception();
  }
  // The other ranks cannot know which number rank 0 will take.
  const bool renumbers = options_.if_taken == IfTaken::kRenumber;
  const bool meet_above = renumbers || fs::is_regular_file(options_.folder);
  const fs::path meeting_folder =
      meet_above ? fs::absolute(options_.folder / "").parent_path().parent_path() : options_.folder;
  training_ = std::make_shared<learn::Training>(std::move(settings), meeting_folder, problem);
  training_->prepare_timing();
  if (resumption) resumption->restore(*training_);

  distributed::Job& job = training_->job();
  const auto number = static_cast<int>(job.gather({folder_ ? folder_->number() : 0.0}).front());
  run_ = {.folder = renumbers ? RunFolder::numbered(options_.folder, number) : options_.folder,
          .seed = training_->settings().seed,
          .rank = job.rank(),
          .world_size = job.world_size(),
          .replicas = job.size() * job.world_size(),
          .metrics = training_->counts(),
          .resumed_from_iteration = training_->iteration(),
          .finished = training_->iteration() >= training_->settings().iterations()};
  if (resumption) run_.notes = resumption->notes();
  if (run_.finished) {
    run_.notes.push_back(fmt::format("the budget is spent; raise train.{} to train on",
                                     training_->settings().given_iterations ? "iterations" : "env_steps"));
  }
}

Run SingleRun::train() {
  const int checkpoint_every = training_->settings().checkpoint_every;
  const Trainer trainer = learn::Training::as_trainer(training_);
  begin();
  if (options_.on_start) options_.on_start(run_, trainer);

  RunLog::Clock::time_point reported = RunLog::Clock::now();
  for (bool last = run_.finished; !last;) {
    iterate();
    const bool goes_on = !options_.on_iteration || options_.on_iteration(run_, trainer);
    last = training_->job().any_rank(!goes_on || (options_.stop != nullptr && *options_.stop)) || run_.finished;
    if (last || (checkpoint_every > 0 && training_->iteration() % checkpoint_every == 0)) save_checkpoint();
    if (!last && RunLog::Clock::now() - reported >= kReportPeriod) {
      write_report();
      reported = RunLog::Clock::now();
    }
  }
  training_->check_replicas();
  write_report();
  return run_;
}

/// Each step leaves a folder that resumes, whenever the process is killed.
void SingleRun::begin() {
  const bool afresh = run_.resumed_from_iteration == 0;
  if (folder_ && afresh) folder_->clear();
  training_->job().any_rank(false);  // the weights go before their checkpoints
  Checkpoints(run_.folder).discard_after(run_.resumed_from_iteration);
  if (!folder_) return;
  log_.emplace(run_.folder, run_.metrics);
  if (latest_counts(run_.folder).iteration < run_.resumed_from_iteration)
    run_.notes.push_back(fmt::format("{} ends before the checkpoint, so it will have a gap", RunFolder::kMetrics));
  if (!afresh) save_weights();
  wrote_config_ = !run_.finished || !RunFolder::holds_run(run_.folder);
  if (wrote_config_) replace_file(run_.folder / RunFolder::kConfig, config::emit_yaml(training_->settings().resolved));
}

void SingleRun::iterate() {
  const bool timed = (training_->iteration() - run_.resumed_from_iteration) % kTimedEvery == 0;
  try {
    run_.metrics = training_->iterate(timed);
  } catch (const learn::Diverged&) {
    save_weights();
    write_report();
    training_->job().any_rank(true);  // a launcher ends all ranks once one has failed
    throw;
  }
  run_.finished = training_->iteration() >= training_->settings().iterations();
  if (!log_) return;
  if (timed) log_->set_stages(training_->stage_shares());
  log_->add(run_.metrics);
}

void SingleRun::save_checkpoint() {
  const RunLog::Clock::time_point start = RunLog::Clock::now();
  const Checkpoints checkpoints(run_.folder);
  std::exception_ptr failure;
  try {
    if (log_) log_->flush_to_disk();
    checkpoints.write(*training_);
  } catch (const std::system_error&) {
    failure = std::current_exception();
  }
  const std::vector<double> failed = training_->job().gather({failure ? 1.0 : 0.0});
  if (failure) std::rethrow_exception(failure);
  if (const auto rank = std::ranges::find(failed, 1.0); rank != failed.end())
    throw std::runtime_error(fmt::format("rank {} could not write its part of a checkpoint", rank - failed.begin()));
  save_weights();
  checkpoints.keep_latest(training_->settings().keep_checkpoints);
  if (log_) log_->count_checkpoint(RunLog::Clock::now() - start);
}

void SingleRun::save_weights() const {
  if (folder_) learn::save_weights(run_.folder / RunFolder::kWeights, training_->weights());
}

void SingleRun::write_report() {
  try {
    if (folder_) show::write_run_report(run_.folder, /*trust_plugin=*/wrote_config_);
  } catch (const std::exception& error) {  // no reason to end a run
    const std::string note = fmt::format("{} was not written: {}", RunFolder::kReport, error.what());
    if (std::ranges::count(run_.notes, note) == 0) run_.notes.push_back(note);
  }
}

}  // namespace shoal::run
