// batch_loop ENVS STEPS: the C++ side of python_overhead.py. Prints the seconds that a step takes.
#include <shoal/shoal.h>

#include <chrono>
#include <cstdio>

int main(int count, char** arguments) try {
  if (count != 3) throw std::invalid_argument("usage: batch_loop ENVS STEPS");
  const int steps = std::stoi(arguments[2]);
  shoal::Batch batch(
      shoal::Config::load("mpe_spread").set("num_envs", arguments[1]).set("device", "cpu").set("threads", 1));
  batch.sample_actions();
  const std::vector<int> actions = batch.discrete_actions(0).to_host();

  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < steps; ++step) {
    batch.set_actions(0, actions);
    batch.step();
  }
  std::printf("%g\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / steps);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
