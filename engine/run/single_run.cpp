#include "run/single_run.h"

#include <fmt/format.h>

#include "config/yaml.h"

namespace shoal::run {
namespace {

namespace fs = std::filesystem;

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
  std::exception_ptr problem;
  try {
    if (alone || devices::recognize_launch(devices::Variables::of_this_process()).rank == 0) {
      expect_sources_survive(settings, folder_.emplace(options_.folder, options_.if_taken).path());
    }
  } catch (const std::exception&) {
    problem = std::current_exception();
  }
  // The other ranks cannot know which number rank 0 will take.
  const bool meet_above = options_.if_taken == RunOptions::IfTaken::kRenumber || fs::is_regular_file(options_.folder);
  const fs::path meeting_folder =
      meet_above ? fs::absolute(options_.folder / "").parent_path().parent_path() : options_.folder;
  training_ = std::make_shared<learn::Training>(std::move(settings), meeting_folder, problem);
}

void SingleRun::save() const {
  if (folder_) learn::save_weights(folder_->weights_file(), training_->weights());
}

Run SingleRun::train() {
  const config::Settings& settings = training_->settings();
  distributed::Job& job = training_->job();
  const Trainer trainer = learn::Training::as_trainer(training_);
  Run run{folder_ ? folder_->path() : options_.folder,
          settings.seed,
          job.rank(),
          job.world_size(),
          job.size() * job.world_size(),
          {}};
  if (folder_) folder_->begin(config::emit_yaml(settings.resolved));
  save();
  if (options_.on_start) options_.on_start(run, trainer);

  for (bool last = false; !last;) {
    try {
      run.metrics = training_->iterate();
    } catch (const learn::Diverged&) {
      save();
      job.any_rank(true);  // a launcher ends all ranks once one has failed
      throw;
    }
    if (folder_) folder_->log(run.metrics);
    const bool stopped = options_.on_iteration && !options_.on_iteration(run, trainer);
    last = job.any_rank(stopped) || trainer.done();
    if (last || (settings.checkpoint_every > 0 && run.metrics.iteration % settings.checkpoint_every == 0)) save();
  }
  training_->check_replicas();
  return run;
}

}  // namespace shoal::run
