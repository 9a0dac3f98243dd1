#include <shoal/trainer.h>

#include "check/screening.h"
#include "learn/training.h"
#include "run/folder.h"

namespace shoal {
namespace {

std::shared_ptr<learn::Training> start_training(const Config& config) {
  const std::shared_ptr<distributed::World> world = distributed::World::join(config, ".");
  return world->guard([&] {
    config::Settings settings = config::read_settings(config);
    if (!settings.seeds.empty())
      throw ConfigError("seeds makes several runs, which only train does; set seeds to null");
    checking::screen_for_training(settings);
    return std::make_shared<learn::Training>(std::move(settings), world, learn::Training::Checkpoints::kNo);
  });
}

}  // namespace

Trainer::Trainer(const Config& config) : Trainer(start_training(config)) {}
Trainer::Trainer(std::shared_ptr<learn::Training> training) : training_(std::move(training)) {}
Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Metrics Trainer::iterate() {
  try {
    return training_->iterate();
  } catch (const learn::Diverged&) {
    throw;  // every rank finds this itself, and must get to put back its last good weights
  } catch (const std::exception& error) {
    training_->world().heartbeat().fail(error);
    throw;
  }
}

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
