#include "support/problem.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace shoal::test {
namespace {

using engine::Architecture;

reference::Vector normalized(const float* values, std::span<const kernels::Moments> moments) {
  reference::Vector inputs;
  for (const kernels::Moments& each : moments)
    inputs.push_back(std::clamp((*values++ - each.mean) / std::sqrt(each.variance + 1e-8), -10.0, 10.0));
  return inputs;
}

std::vector<int> presence_flags(const Architecture& architecture) {
  std::vector<int> indices;
  for (const EntitySet& set : architecture.entity_sets) {
    for (int entity = 0; entity < set.count && set.presence >= 0; ++entity)
      indices.push_back(set.first + entity * set.size + set.presence);
  }
  return indices;
}

}  // namespace

std::string describe(const Architecture& network) {
  return fmt::format("{} + {} ids + {} of state -> {} and {} of {} -> {} or {} values{}", network.observation_size,
                     network.agent_ids, network.state_size, kernels::describe(network.actor),
                     kernels::describe(network.critic), kernels::kActivationNames[static_cast<int>(network.activation)],
                     network.choices, network.continuous_size, network.shared_layers ? ", shared" : "");
}

engine::PolicyWeights random_weights(const Architecture& architecture, Dice& dice) {
  engine::PolicyWeights weights = engine::initial_weights(architecture, 1, 0);
  const kernels::NetworkShape shape(architecture);
  for (const kernels::Linear& linear : shape.table.linears) {
    for (int out = 0; out < linear.width(); ++out) weights.parameters[linear.biases + out] = dice.real(-0.3f, 0.3f);
    for (int i = 0; i < linear.outputs * linear.inputs; ++i) {
      weights.parameters[linear.weights + i / linear.inputs * linear.stride() + i % linear.inputs] +=
          dice.real(-1, 1) / std::sqrt(to_float(linear.inputs));
    }
  }
  for (const auto& tensor : shape.table.tensors) {
    if (tensor.shape.size() > 1 || weights.parameters[tensor.offset] != tensor.initial) continue;
    for (int i = 0; i < tensor.shape[0]; ++i) weights.parameters[tensor.offset + i] += dice.real(-0.3f, 0.3f);
  }
  for (kernels::Moments& moments : weights.moments) moments = {100, dice.real(-1, 1), dice.real(0.5f, 4)};
  for (const int flag : presence_flags(architecture)) weights.moments[flag] = {100, 0, 1};
  return weights;
}

reference::Vector inputs_for(const engine::PolicyWeights& weights, const float* observation, int row) {
  const Architecture& network = weights.architecture;
  reference::Vector inputs = normalized(observation, std::span(weights.moments).first(network.observation_size));
  for (int id = 0; id < network.agent_ids; ++id) inputs.push_back(row % network.agent_ids == id ? 1 : 0);
  return inputs;
}

double gradient_tolerance(const std::string& kernels, const Architecture& architecture) {
  if (kernels.ends_with("fp32")) return 1e-4;
  // Rounding flips a few ReLUs, each of which changes a sample's gradient outright.
  const bool has_relu = describe(architecture).find("relu") != std::string::npos;
  return has_relu ? 8e-2 : 2e-2;
}

void expect_close_by_tensor(const kernels::ParameterTable& table, kernels::IndexRange range,
                            const std::vector<float>& actual, const reference::Vector& expected, double tolerance) {
  std::vector<float> aligned(range.begin);
  aligned.insert(aligned.end(), actual.begin(), actual.end());
  for (const auto& tensor : table.tensors) {
    if (tensor.offset < range.begin || tensor.offset >= range.end) continue;
    const kernels::IndexRange place{tensor.offset, tensor.offset + static_cast<int>(tensor.shape[0]) * tensor.stride};
    EXPECT_LT(relative_error(aligned, expected, place), tolerance) << tensor.name;
    for (std::int64_t row = 0; row < tensor.shape[0]; ++row)
      std::fill_n(&aligned[tensor.offset + row * tensor.stride], tensor.row_length(), 0.f);
  }
  EXPECT_EQ(std::count(&aligned[range.begin], &aligned[range.begin] + range.size(), 0.f), range.size())
      << "the padding";
}

void expect_slopes(const reference::Network& network,
                   const std::function<reference::Loss(const reference::Network&)>& loss) {
  const reference::Vector gradient = loss(network).gradient;
  for (int i = 0; i < network.shape.parameters(); ++i) {
    const auto loss_at = [&](double shift) {
      reference::Network shifted = network;
      shifted.parameters[i] += shift;
      return loss(shifted).total;
    };
    ASSERT_NEAR(gradient[i], (loss_at(1e-6) - loss_at(-1e-6)) / 2e-6, 1e-6) << "parameter " << i;
  }
}

Problem::Problem(const Architecture& architecture, int rows, int steps, int forced_percent)
    : weights(random_weights(architecture, dice)),
      network(architecture, weights.parameters),
      frames(kernels::Frames::of_rollout(steps, 4)),
      rows(rows),
      forced_percent(forced_percent),
      agents(architecture.agent_ids > 0    ? architecture.agent_ids
             : architecture.critic_ids > 0 ? architecture.critic_ids
             : architecture.state_size > 0 ? 2
                                           : 1),
      observations(dice.reals(std::size_t{1} * frames.count() * rows * architecture.observation_size, -2, 2)),
      states(dice.reals(std::size_t{1} * frames.count() * rows / agents * architecture.state_size, -2, 2)),
      outcomes(std::size_t{1} * steps * rows) {
  for (float& value : observations) value = dice.below(500) == 0 ? 50 : value;
  for (std::size_t first = 0; first < observations.size(); first += architecture.observation_size) {
    for (const int flag : presence_flags(architecture)) observations[first + flag] = to_float(dice.below(2));
  }
  for (int row = 0; row < rows; ++row) add_sequence(row);
}

reference::Sample Problem::observed(int frame, int row) const {
  const std::size_t index = static_cast<std::size_t>(frame) * rows + row;
  const kernels::NetworkShape& shape = network.shape;
  reference::Sample sample{inputs_for(weights, &observations[index * shape.observation_size], row)};
  if (shape.critic_ids > 0) {
    sample.critic_inputs.assign(shape.critic_ids, 0);
    sample.critic_inputs[row % agents] = 1;
  }
  std::ranges::copy(
      normalized(states.data() + index / agents * shape.state_size, std::span(weights.moments).last(shape.state_size)),
      std::back_inserter(sample.critic_inputs));
  return sample;
}

void Problem::choose_action(reference::Sample& sample) {
  const kernels::NetworkShape& shape = network.shape;
  const bool is_forced = forced_percent > 0 && dice.below(100) < forced_percent;
  for (const int size : shape.choices) {
    sample.action.push_back(dice.below(size));
    for (int k = 0; k < size && shape.choices.size() > 1; ++k)
      sample.mask.push_back(k == sample.action.back() || (dice.below(4) > 0 && !is_forced) ? 1 : 0);
  }
  for (int i = 0; i < shape.continuous_size; ++i) sample.action.push_back(dice.real(-1.5f, 1.5f));
}

void Problem::add_sequence(int row) {
  reference::Sequence& sequence = sequences.emplace_back();
  for (int net = 0; net < network.shape.net_count(); ++net) {
    for (const float value : dice.reals(network.shape.nets[net].hidden_state_size, -1, 1))
      sequence.hidden_state[net].push_back(value);
  }
  for (int step = 0, age = dice.below(frames.time_limit); step < frames.steps; ++step) {
    const bool may_be_gone = step > 0 && outcomes[(step - 1) * rows + row] == detail::kTerminated;
    reference::Sample& sample = sequence.samples.emplace_back(observed(step, row));
    choose_action(sample);
    sample.advantage = dice.real(-1, 2);
    sample.value_target = dice.real(-2, 3);
    sample.live = !may_be_gone || dice.below(2) == 0;
    const int outcome = !sample.live || dice.below(8) == 0 ? detail::kTerminated
                        : ++age == frames.time_limit       ? detail::kTruncated
                                                           : 0;
    outcomes[step * rows + row] = outcome;
    sample.ends = outcome != 0;
    if (sample.ends) age = 0;
  }
  const std::vector<reference::Verdict> verdicts = network.run(sequence);
  for (int step = 0; step < frames.steps; ++step) {
    sequence.samples[step].old_log_prob =
        verdicts[step].log_prob - std::log(std::array{0.5, 0.95, 1.0, 1.05, 1.7}[dice.below(5)]);
  }
}

kernels::Rollout Problem::load(DeviceArrays& arrays) const {
  std::vector<std::uint8_t> active;
  std::vector<std::uint8_t> masks;
  std::vector<int> actions;
  std::vector<engine::ppo::Record> samples;
  for (int index = 0; index < frames.steps * rows; ++index) {
    const reference::Sample& sample = sequences[index % rows].samples[index / rows];
    active.push_back(sample.live ? 1 : 0);
    masks.insert(masks.end(), sample.mask.begin(), sample.mask.end());
    for (int place = 0; const double value : sample.action) {
      const bool is_choice = place++ < network.shape.heads.count;
      actions.push_back(is_choice ? static_cast<int>(value) : detail::bit_cast<int>(static_cast<float>(value)));
    }
    samples.push_back({static_cast<float>(sample.old_log_prob), static_cast<float>(sample.advantage),
                       static_cast<float>(sample.value_target), actions[actions.size() - sample.action.size()]});
  }
  active.resize(std::size_t{1} * frames.count() * rows, frames.steps > 1 ? 1 : 0);

  kernels::Rollout rollout{};
  rollout.frames = frames;
  rollout.rows = rows;
  rollout.agents = agents;
  rollout.observation_size = network.shape.observation_size;
  rollout.state_size = network.shape.state_size;
  rollout.heads = network.shape.heads;
  rollout.action_size = network.shape.action_size();
  rollout.observations = arrays.put(observations);
  rollout.states = arrays.put(states);
  rollout.active = arrays.put(active);
  rollout.masks = arrays.put(masks);
  rollout.actions = arrays.put(actions);
  rollout.outcomes = arrays.put(outcomes);
  rollout.values = arrays.put(std::vector<float>(active.size()));
  rollout.records = {reinterpret_cast<kernels::Records::Unit*>(arrays.put(samples))};
  for (const int net : {kernels::kActor, kernels::kCritic}) {
    std::vector<float> state;
    for (const reference::Sequence& sequence : sequences)
      state.insert(state.end(), sequence.hidden_state[net].begin(), sequence.hidden_state[net].end());
    rollout.hidden_state[net] = arrays.put(state);
    rollout.first_hidden_state[net] = arrays.put(state);
  }
  return rollout;
}

}  // namespace shoal::test
