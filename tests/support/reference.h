// The learners' mathematics in plain double precision, sharing nothing with the kernels but the parameters' layout.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/algorithms/ppo/loss.h"
#include "kernels/nn/architecture.h"

namespace shoal::test::reference {

using Vector = std::vector<double>;

struct Sample {
  Vector inputs = {};  // normalised, with the agent's id
  Vector critic_inputs = inputs;
  std::vector<std::uint8_t> mask = {};  // empty allows all
  Vector action = {};                   // choices, or a draw
  double old_log_prob = 0, old_value = 0, advantage = 0, value_target = 0;
  bool live = true;
  bool ends = false;  // its episode
};

/// One agent's consecutive samples.
struct Sequence {
  std::vector<Sample> samples;
  std::vector<Vector> hidden_state = {{}, {}};  // by net, before the first
};

struct Coefficients {
  double clip, entropy_weight, value_weight;
  double value_clip = 0;
};

struct Transition {
  Vector inputs, action, next_inputs;
  Vector smoothing;  // added to the target actor's action
  double reward, discount;
};

struct Loss {
  double total = 0;
  Vector gradient;  // then the sums of the loss terms
};

/// What the networks make of one sample.
struct Verdict {
  Vector outputs;  // the actor's
  double value, log_prob;
  Vector probabilities;              // of every choice of every head; 0 where masked
  std::vector<Vector> hidden_state;  // by net, after it
};

struct Network {
  Network(const kernels::Architecture& architecture, const std::vector<float>& parameters)
      : shape(architecture), parameters(parameters.begin(), parameters.end()) {}

  /// A sample may lack its action.
  std::vector<Verdict> run(const Sequence& sequence) const;
  Verdict run(const Sample& sample) const { return run(Sequence{{sample}}).front(); }
  /// PPO's, summed over the live samples.
  Loss loss(const std::vector<Sequence>& sequences, const Coefficients& coefficients) const;

  // DDPG's and TD3's, summed over the transitions.
  Vector deterministic_action(const Vector& inputs) const;
  Loss critic_loss(const std::vector<Transition>& transitions, const Network& target) const;
  Loss actor_loss(const std::vector<Transition>& transitions) const;

  kernels::NetworkShape shape;
  Vector parameters;
};

struct Adam {
  void step(Vector& parameters, Vector mean_gradient);

  double rate, beta1, beta2, epsilon, max_norm;
  Vector first = {}, second = {};
  int steps = 0;
};

}  // namespace shoal::test::reference
