// Trains on recall/recall.cpp, which CMakeLists.txt builds into this program, an iteration at a time.
#include <shoal/shoal.h>

#include <iostream>

int main() try {
  shoal::Config config;
  config.set("env.name", "recall").set("env.delay", 4).set("train.env_steps", 200'000);
  config.set("policies.agent", "{hidden: [32], gru_size: 32, learning_rate: 0.003}");

  shoal::Trainer trainer(config);
  std::cout << "Training " << trainer.description() << '\n';
  while (!trainer.done()) {
    const shoal::Metrics metrics = trainer.iterate();
    if (metrics.policies.front().return_mean < 0.95) continue;
    std::cout << "It names the cue after " << metrics.env_steps << " env steps\n";
    return 0;
  }
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
