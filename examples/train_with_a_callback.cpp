// Trains the shipped CartPole config into runs/cartpole, and stops as soon as the pole stays up.
#include <shoal/shoal.h>

#include <iostream>

int main() try {
  constexpr double kSolved = 475;

  shoal::RunOptions options{.folder = "runs/cartpole", .if_taken = shoal::RunOptions::IfTaken::kOverwrite};
  options.on_iteration = [](const shoal::Run& run, const shoal::Trainer&) {
    if (run.metrics.iteration % 25 != 0) return true;
    const std::optional<double> latest = run.metrics.policies.front().return_mean;  // empty where no episode ended
    std::cout << run.metrics.env_steps << " env steps: return " << latest.value_or(0) << '\n';
    return latest.value_or(0) < 500;
  };
  shoal::train(shoal::Config::load("cartpole"), options);

  const double score = shoal::evaluate(shoal::Config::from_run(options.folder), {.episodes = 200, .greedy = true})
                           .policies[0]
                           .return_mean;
  std::cout << "It scores " << score << '\n';
  return score >= kSolved ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
