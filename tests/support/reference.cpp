#include "support/reference.h"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "support/reference_layers.h"

namespace shoal::test::reference {
namespace {

namespace ppo = engine::ppo;

Numbers constants(const Vector& values) { return {values.begin(), values.end()}; }

Vector values_of(const Numbers& numbers) {
  Vector values;
  for (const Number& number : numbers) values.push_back(number.value);
  return values;
}

Numbers joined(Numbers first, const Numbers& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Step {
  Numbers outputs;
  Number value, log_prob, entropy;
  Vector probabilities;
  Number unpaid_entropy = {};
};

class Formulas {
 public:
  explicit Formulas(const Network& network) : network_(network), shape_(network.shape), tape_(shape_.parameters()) {}

  Numbers forward(int index, Numbers x, Numbers* hidden_state = nullptr) {
    const kernels::Net& net = shape_.nets[index];
    const TapedParameters parameters{network_.parameters, tape_};
    Numbers before = hidden_state != nullptr ? *hidden_state : Numbers{};
    before.resize(net.hidden_state_size);
    Numbers after;
    for (const kernels::LayerShape& layer : net.layers) {
      const auto first = before.begin() + std::ssize(after);
      Numbers state(first, first + std::accumulate(layer.states.begin(), layer.states.end(), 0));
      const Numbers passed(x.end() - layer.passed, x.end());
      if (!kernels::activation_named(layer.spec.kind))
        x = layer_formulas().at(layer.spec.kind)(parameters, layer, x, state);
      for (Number& y : x) y = activate(layer.activation, y);
      x = joined(x, passed);
      after = joined(after, state);
    }
    if (hidden_state != nullptr) *hidden_state = after;
    return parameters.affine(net.head, x);
  }

  Step step(const Sample& sample, std::vector<Numbers>& hidden_state) {
    Step step{forward(kernels::kActor, constants(sample.inputs), &hidden_state[0]), {}, {}, {}, {}};
    if (shape_.shared_layers) {
      step.value = step.outputs.front();
      step.outputs.erase(step.outputs.begin());
    } else {
      step.value = forward(kernels::kCritic, constants(sample.critic_inputs), &hidden_state[1])[0];
    }
    Sample acted = sample;
    acted.action.resize(shape_.action_size());
    add_categorical(acted, step);
    add_gaussian(acted, step);
    return step;
  }

  Numbers action(const Vector& inputs) {
    Numbers outputs = forward(kernels::kActor, constants(inputs));
    for (Number& output : outputs) output = tanh(output);
    return outputs;
  }

  Number q(int net, const Vector& inputs, const Numbers& action) {
    return forward(net, joined(constants(inputs), action))[0];
  }

  void add_to_loss(const Number& part) {
    total_ += part.value;
    tape_.differentiate(part);
  }

  Loss loss(const Vector& terms) const {
    Loss loss{total_, tape_.gradient()};
    loss.gradient.insert(loss.gradient.end(), terms.begin(), terms.end());
    return loss;
  }

 private:
  void add_categorical(const Sample& sample, Step& step) const {
    const auto is_legal = [&](int k) { return sample.mask.empty() || sample.mask[k] != 0; };
    step.probabilities.resize(shape_.heads.total);
    for (int head = 0, first = 0; head < shape_.heads.count; first += shape_.choices[head++]) {
      Number total;
      for (int k = first; k < first + shape_.choices[head]; ++k)
        total = total + (is_legal(k) ? exp(step.outputs[k]) : 0);
      for (int k = first; k < first + shape_.choices[head]; ++k) {
        const Number log_p = is_legal(k) ? step.outputs[k] - log(total) : -1e300;
        step.probabilities[k] = std::exp(log_p.value);
        step.entropy = step.entropy - exp(log_p) * log_p;
        if (k - first == sample.action[head]) step.log_prob = step.log_prob + log_p;
      }
    }
  }

  void add_gaussian(const Sample& sample, Step& step) const {
    for (int i = 0; i < shape_.continuous_size; ++i) {
      const Number log_variance = 2 * step.outputs[shape_.heads.total + shape_.continuous_size + i];
      const Number gap = sample.action[shape_.heads.count + i] - step.outputs[shape_.heads.total + i];
      step.log_prob =
          step.log_prob - 0.5 * (gap * gap * exp(0 - log_variance) + log_variance + std::log(2 * std::numbers::pi));
      step.unpaid_entropy = step.unpaid_entropy + max(0, 0.5 * log_variance);
      step.entropy = step.entropy + 0.5 * (log_variance + std::log(2 * std::numbers::pi * std::numbers::e));
    }
  }

  const Network& network_;
  const kernels::NetworkShape& shape_;
  Tape tape_;
  double total_ = 0;
};

std::vector<Numbers> first_hidden_state(const Sequence& sequence) {
  return {constants(sequence.hidden_state[0]), constants(sequence.hidden_state[1])};
}

}  // namespace

std::vector<Verdict> Network::run(const Sequence& sequence) const {
  Formulas formulas(*this);
  std::vector<Numbers> hidden_state = first_hidden_state(sequence);
  std::vector<Verdict> verdicts;
  for (const Sample& sample : sequence.samples) {
    const Step step = formulas.step(sample, hidden_state);
    verdicts.push_back({values_of(step.outputs),
                        step.value.value,
                        step.log_prob.value,
                        step.probabilities,
                        {values_of(hidden_state[0]), values_of(hidden_state[1])}});
    if (sample.ends) hidden_state = {{}, {}};
  }
  return verdicts;
}

Loss Network::loss(const std::vector<Sequence>& sequences, const Coefficients& coefficients) const {
  Formulas formulas(*this);
  Vector terms(kernels::kLossTerms);
  for (const Sequence& sequence : sequences) {
    std::vector<Numbers> hidden_state = first_hidden_state(sequence);
    Number total;
    for (const Sample& sample : sequence.samples) {
      const Step step = formulas.step(sample, hidden_state);
      if (sample.ends) hidden_state = {{}, {}};
      if (!sample.live) continue;
      const Number ratio = exp(step.log_prob - sample.old_log_prob);
      const Number bounded = min(max(ratio, 1 - coefficients.clip), 1 + coefficients.clip);
      const Number surrogate = min(ratio * sample.advantage, bounded * sample.advantage);
      const auto half_square = [&](const Number& value) {
        return 0.5 * (value - sample.value_target) * (value - sample.value_target);
      };
      Number value_loss = half_square(step.value);
      if (const double reach = coefficients.value_clip; reach > 0)
        value_loss =
            max(value_loss, half_square(sample.old_value + min(max(step.value - sample.old_value, -reach), reach)));
      total = total - surrogate - coefficients.entropy_weight * (step.entropy - step.unpaid_entropy) +
              coefficients.value_weight * value_loss;
      terms[kernels::kSampleCount] += 1;
      terms[ppo::kPolicyLoss] -= surrogate.value;
      terms[ppo::kEntropy] += step.entropy.value;
      terms[ppo::kApproxKl] += ratio.value - 1 - std::log(ratio.value);
      terms[ppo::kClipped] += static_cast<double>(ratio.value != bounded.value);
      terms[ppo::kValueLoss] += value_loss.value;
    }
    formulas.add_to_loss(total);
  }
  return formulas.loss(terms);
}

Vector Network::deterministic_action(const Vector& inputs) const { return values_of(Formulas(*this).action(inputs)); }

Loss Network::critic_loss(const std::vector<Transition>& transitions, const Network& target) const {
  Formulas formulas(*this);
  for (const Transition& transition : transitions) {
    Vector next_action = target.deterministic_action(transition.next_inputs);
    for (std::size_t i = 0; i < next_action.size(); ++i)
      next_action[i] = std::clamp(next_action[i] + transition.smoothing[i], -1.0, 1.0);
    Formulas of_target(target);
    const auto next_value = [&](int net) {
      return of_target.q(net, transition.next_inputs, constants(next_action)).value;
    };
    const double wanted =
        transition.reward + transition.discount * std::min(next_value(1), next_value(shape.q_critics));
    for (int net = 1; net <= shape.q_critics; ++net) {
      const Number error = formulas.q(net, transition.inputs, constants(transition.action)) - wanted;
      formulas.add_to_loss(0.5 * error * error);
    }
  }
  return formulas.loss({});
}

Loss Network::actor_loss(const std::vector<Transition>& transitions) const {
  Formulas formulas(*this);
  for (const Transition& transition : transitions) {
    formulas.add_to_loss(0 - formulas.q(kernels::kCritic, transition.inputs, formulas.action(transition.inputs)));
  }
  return formulas.loss({});
}

void Adam::step(Vector& parameters, Vector mean_gradient) {
  first.resize(parameters.size());
  second.resize(parameters.size());
  ++steps;
  const double norm =
      std::sqrt(std::inner_product(mean_gradient.begin(), mean_gradient.end(), mean_gradient.begin(), 0.0));
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const double gradient = mean_gradient[i] * std::min(1.0, max_norm / norm);
    first[i] = beta1 * first[i] + (1 - beta1) * gradient;
    second[i] = beta2 * second[i] + (1 - beta2) * gradient * gradient;
    parameters[i] -= rate * first[i] / (1 - std::pow(beta1, steps)) /
                     (std::sqrt(second[i] / (1 - std::pow(beta2, steps))) + epsilon);
  }
}

}  // namespace shoal::test::reference
