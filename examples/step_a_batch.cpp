// Your own loop over a batch: a rule of thumb steers 1,024 cars up the hill, on a GPU if there is one.
#include <shoal/shoal.h>

#include <algorithm>
#include <iostream>

int main() try {
  shoal::Config config;
  config.set("env.name", "mountain_car").set("num_envs", 1024);
  shoal::Batch batch(config, {.auto_reset = false});

  // State is read and set by name, as [env][count][components]. This gives every car a push to start with.
  std::vector<float> state = batch.state<float>("state").to_host();
  for (std::size_t env = 0; env < state.size() / 2; ++env) state[2 * env + 1] = 0.01f;
  batch.set_state("state", state);

  constexpr int kLeft = 0, kRight = 2;
  std::vector<int> actions(batch.size());
  for (int step = 0; step < batch.spec().time_limit; ++step) {
    const std::vector<float> observations = batch.observations(0).to_host();  // [env][agent][position, velocity]
    for (std::size_t env = 0; env < actions.size(); ++env)
      actions[env] = observations[2 * env + 1] < 0 ? kLeft : kRight;
    batch.set_actions(0, actions);
    batch.step();
  }

  const auto arrived = std::ranges::count(batch.terminated().to_host(), 1);
  std::cout << arrived << " of " << batch.size() << " cars reached the flag\n";
  return arrived == batch.size() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
