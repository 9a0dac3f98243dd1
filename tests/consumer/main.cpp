// Trains a policy, then plays an episode with it in a loop of its own.
#include <shoal/shoal.h>

#include <iostream>

int main() {
  shoal::Config config;
  config.set("env.name", "mpe_spread").set("num_envs", 64).set("train.env_steps", 300'000);
  config.set("policies.agent.gamma", 0.8);

  shoal::Trainer trainer(config);
  while (!trainer.done()) trainer.iterate();
  shoal::Policy policy = trainer.policy();

  shoal::Batch batch(config);
  std::vector<int> actions(batch.discrete_actions(0).size());
  double total = 0;
  for (int step = 0; step < batch.spec().time_limit; ++step) {
    policy.act(batch.observations(0).to_host(), actions);
    batch.set_actions(0, actions);
    batch.step();
    for (const float reward : batch.rewards(0).to_host()) total += reward;
  }
  std::cout << total / (batch.size() * batch.spec().agents) << '\n';
}
