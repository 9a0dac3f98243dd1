#include "engine/onnx/greedy_policy.h"

#include "engine/onnx/net.h"
#include "kernels/nn/categorical.h"

namespace shoal::engine::onnx {
namespace {

Tensor normalize(Graph& g, const PolicyWeights& weights, const Tensor& observations) {
  std::vector<float> means, scales;
  for (const kernels::Moments& input : std::span(weights.moments).first(weights.architecture.observation_size)) {
    means.push_back(static_cast<float>(input.mean));
    scales.push_back(kernels::scale_for(input.variance));
  }
  const Tensor scaled = g("Mul", {g("Sub", {observations, g.floats(means)}), g.floats(scales)});
  return g("Clip", {scaled, g.real(-kernels::kObservationClip), g.real(kernels::kObservationClip)});
}

/// Row r is the agent r % count.
Tensor one_hot_ids(Graph& g, const Tensor& rows, int count) {
  const Tensor batch = g("Gather", {g("Shape", {rows}), g.integers({0}, {})});
  const Tensor ids = g("Mod", {g("Range", {g.integers({0}, {}), batch, g.integers({1}, {})}), g.integers({count}, {})});
  return g("OneHot", {ids, g.integers({count}, {}), g.floats(std::array{0.f, 1.f})});
}

/// From units in which the bounds are -1 and 1.
Tensor within_bounds(Graph& g, const ActionSpace& space, const Tensor& units) {
  std::vector<float> middles, radii;
  for (const auto [low, high] : kernels::bounds_of(space)) {
    middles.push_back(0.5f * (low + high));
    radii.push_back(0.5f * (high - low));
  }
  const Tensor values = g("Add", {g.floats(middles), g("Mul", {g.floats(radii), units})});
  return g("Min", {g("Max", {values, g.floats(space.low)}), g.floats(space.high)});
}

}  // namespace

std::string greedy_policy(const std::string& name, const PolicyWeights& weights, bool takes_masks) {
  const kernels::NetworkShape shape(weights.architecture);
  const kernels::Net& actor = shape.nets[kernels::kActor];
  const int choices = shape.heads.total, values = shape.continuous_size, memory = actor.hidden_state_size;
  Graph g;
  Integers observed(shape.observation_shape.begin(), shape.observation_shape.end());
  Tensor x =
      g("Flatten", {g.input("observations", kFloat, observed.empty() ? Integers{shape.observation_size} : observed)});
  const Tensor masks = takes_masks ? g.input("masks", kBool, {choices}) : "";
  Tensor state = memory > 0 ? g.input("state", kFloat, {memory}) : "";

  if (shape.normalize_observations) x = normalize(g, weights, x);
  if (shape.agent_ids > 0) x = g.concat({x, one_hot_ids(g, x, shape.agent_ids)});
  const Tensor outputs = add_net(g, actor, weights.parameters, x, state);

  const Type action_type = values > 0 ? kFloat : kInt32;
  std::vector<Tensor> logits, actions;
  if (choices > 0) {
    const Tensor all = g.slice(outputs, shape.first_action_output(), choices);
    logits.push_back(takes_masks ? g("Where", {masks, all, g.real(kernels::kIllegalLogit)}) : all);
    for (int first = 0; const int size : shape.choices) {
      const Tensor best =
          g("ArgMax", {g.slice(logits.front(), std::exchange(first, first + size), size)}, {{"axis", 1}});
      actions.push_back(g("Cast", {best}, {{"to", action_type}}));
    }
  }
  if (values > 0) {
    const Tensor means = logits.emplace_back(g.slice(outputs, shape.first_action_output() + choices, values));
    const bool is_squashed = shape.action_rule() != kernels::ActionRule::kSample;
    actions.push_back(within_bounds(g, shape.action_space(), is_squashed ? g("Tanh", {means}) : means));
  }
  g.output("actions", action_type, {shape.action_size()}, g.concat(actions));
  g.output("logits", kFloat, {choices + values}, g.concat(logits));
  if (memory > 0) g.output("next_state", kFloat, {memory}, state);
  return g.model(name);
}

}  // namespace shoal::engine::onnx
