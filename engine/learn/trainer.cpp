#include <shoal/trainer.h>

#include "check/screening.h"
#include "learn/training.h"
#include "run/folder.h"

namespace shoal {
namespace {

config::Settings for_one_run(const Config& config) {
  config::Settings settings = config::read_settings(config);
  if (!settings.seeds.empty()) throw ConfigError("seeds makes several runs, which only train does; set seeds to null");
  checking::screen_for_training(settings);
  return settings;
}

}  // namespace

Trainer::Trainer(const Config& config) : Trainer(std::make_shared<learn::Training>(for_one_run(config), ".")) {}
Trainer::Trainer(std::shared_ptr<learn::Training> training) : training_(std::move(training)) {}
Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Metrics Trainer::iterate() { return training_->iterate(); }
std::int64_t Trainer::iteration() const { return training_->iteration(); }
std::int64_t Trainer::iterations() const { return training_->settings().iterations(); }
std::string Trainer::description() const { return training_->description(); }

Policy Trainer::policy(const std::string& name) const {
  return Policy(learn::pick_weights(training_->weights(), name));
}

void Trainer::save(const std::filesystem::path& file) const {
  run::replace_file(file, learn::serialize_weights(training_->weights()));
}

}  // namespace shoal
