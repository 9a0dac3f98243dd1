#include <shoal/trainer.h>

#include "config/settings.h"
#include "config/yaml.h"
#include "run/run_folder.h"

namespace shoal {

Metrics train(const Config& config, const RunOptions& options) {
  const config::Settings settings = config::read_settings(config);
  run::RunFolder::expect_free(options.folder, options.overwrite);
  Trainer trainer(config);  // before the folder is touched: it may yet fail
  run::RunFolder folder(options.folder, config::emit_yaml(settings.resolved));
  trainer.save(folder.weights_file());
  if (options.on_start) options.on_start(trainer);

  while (true) {
    Metrics metrics = trainer.iterate();
    folder.log(metrics);
    const bool stopped = options.on_iteration && !options.on_iteration(trainer, metrics);
    const bool last = stopped || trainer.done();
    const bool due = settings.checkpoint_every > 0 && metrics.iteration % settings.checkpoint_every == 0;
    if (last || due) trainer.save(folder.weights_file());
    if (last) return metrics;
  }
}

}  // namespace shoal
