#include <shoal/trainer.h>

#include "engine/base/folder.h"
#include "engine/settings/sweep.h"
#include "engine/train/screening.h"
#include "engine/train/training.h"

namespace shoal {
namespace {

std::shared_ptr<engine::Training> start_training(const Config& config) {
  const std::shared_ptr<engine::World> world = engine::World::join(config, ".");
  return world->guard([&] {
    engine::Settings settings = engine::read_settings(config);
    if (!settings.seeds.empty())
      throw ConfigError("seeds makes several runs, which only train does; set seeds to null");
    if (!engine::variants_of(config).empty())
      throw ConfigError("sweep makes several runs, which only train does; set sweep to null");
    settings.eval = {};
    engine::screen_for_training(settings);
    return std::make_shared<engine::Training>(std::move(settings), world, engine::Training::Checkpoints::kNo);
  });
}

}  // namespace

Trainer::Trainer(const Config& config) : Trainer(start_training(config)) {}
Trainer::Trainer(std::shared_ptr<engine::Training> training) : training_(std::move(training)) {}
Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Metrics Trainer::iterate() {
  try {
    return training_->iterate();
  } catch (const engine::Diverged&) {
    throw;  // every rank finds this itself, and must still restore its last good weights
  } catch (const std::exception& error) {
    training_->world().heartbeat().fail(error);
    throw;
  }
}

std::int64_t Trainer::iteration() const { return training_->iteration(); }
std::int64_t Trainer::iterations() const { return training_->settings().iterations(); }
std::string Trainer::description() const { return training_->description(); }

Policy Trainer::policy(const std::string& name) const {
  return Policy(engine::pick_weights(training_->weights(), name));
}

void Trainer::save(const std::filesystem::path& file) const {
  engine::replace_file(file, engine::serialize_weights(training_->weights()));
}

}  // namespace shoal
