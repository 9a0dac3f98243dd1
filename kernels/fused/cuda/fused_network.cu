#include "kernels/fused/cuda/fused_network.cuh"
#include "kernels/fused/cuda/rollout.cuh"

namespace shoal::kernels::cuda {
namespace {

constexpr int kFewestWarps = 4;  // of the forward kernel, whose threads each load one of the normaliser's moments

/// The actor's inputs are the first of the critic's.
int most_inputs(const NetworkShape& shape, NetworkLoad load) {
  return shape.nets[load.steps > 0 ? kCritic : kActor].inputs;
}

}  // namespace

std::optional<int> FusedNetwork::size_for(Backend backend, const NetworkShape& shape, NetworkLoad load) {
  if (load.has_turns() && load.steps > 0) return {};  // these kernels would also value the agents that wait
  if (shape.shared_layers || (shape.critic_ids > 0 && load.steps > 0)) return {};
  int widest = 0;
  for (const Net& net : std::span(shape.nets).first(load.steps > 0 ? 2 : 1)) {
    if (!is_plain_mlp(net) || net.head.width() > kFusedOutputs) return {};
    widest = std::max({widest, net.layers[0].outputs, net.layers[1].outputs});
  }
  const CudaQueue& queue = CudaQueue::of(backend);
  if (!may_multiply_in_bf16(queue)) return {};
  std::optional<int> found;
  for_each_fused_size([&, number = -1]<class Size>(Size) mutable {
    ++number;
    if (found || most_inputs(shape, load) > Size::kIn || widest > Size::kWidth) return;
    const std::size_t forward_bytes = ForwardBlock<Size>::bytes(kFewestWarps, kFusedOutputs);
    if (std::max(sizeof(GradientShared<Size>), forward_bytes) <= queue.shared_bytes()) found = number;
  });
  return found;
}

FusedNetwork::FusedNetwork(Backend backend, ModelView model, NetworkLoad load, int size)
    : Network(backend, model, load,
              round_up(1 + padded(most_inputs(model.shape, load)) / kRowPadding, 2)),  // whole 32-byte sectors
      queue_(CudaQueue::of(backend)),
      size_(size) {
  model.parameters.keep_rounded(backend);
  if (load.steps == 0) {
    select_ = make_selector(backend, load.act_rows);
    listed_ = {backend, static_cast<std::size_t>(load.act_rows) + 1};
  }
  with_size([&]<class Size>(Size) {
    const auto bytes = [&](int warps) -> std::size_t {
      return ForwardBlock<Size>::bytes(warps, shape_.nets[kActor].head.width());
    };
    constexpr int kMostWarps = kBlockThreads / kWarp;
    const int warps = bytes(kMostWarps) <= queue_.shared_bytes() ? kMostWarps : kFewestWarps;
    forward_.emplace(queue_, std::type_identity<FusedForwardKernel<Size>>{}, warps * kWarp, bytes(warps));
    nets_per_block_ = Size::kNets;
  });
}

void FusedNetwork::act(const ActBatch& batch) {
  ForwardArgs args = forward_args(kActor, Inputs(shape_, kActor, model_.normalizer, batch.observations), batch.rows(),
                                  batch.active, batch.values);
  args.batch = batch;
  if (batch.playing != nullptr || load_.has_turns()) {
    select_(batch.active, listed_.data() + 1, listed_.data());
    args.listed_count = listed_.data();
    args.listed = listed_.data() + 1;
  }
  if (batch.values != nullptr && values_while_acting()) {
    args.wanted.end = kCritic + 1;
    args.records = {&records().at(static_cast<std::size_t>(batch.step) * batch.rows()), records().size};
  }
  Command command = forward(args);
  with_size([&]<class Size>(Size) {
    if (std::is_same_v<Size, RolloutSize>) command.fuse_alternating = std::bind_front(fuse_rollout, std::cref(queue_));
  });
  queue_.submit(std::move(command));
}

void FusedNetwork::estimate_values(const Rollout& rollout) {
  Inputs inputs(shape_, kCritic, model_.normalizer, rollout);
  const int samples = rollout.sample_count();
  if (!values_while_acting()) {
    ForwardArgs args = forward_args(kCritic, inputs, samples, rollout.active, rollout.values);
    args.records = records();
    queue_.submit(forward(args));
  }
  inputs.states = inputs.state(samples);
  inputs.observations = inputs.observation(samples);
  queue_.submit(forward(forward_args(kCritic, inputs, rollout.observation_count() - samples, rollout.active + samples,
                                     rollout.values + samples)));
}

MlpView FusedNetwork::view(int index) const {
  const Net& net = shape_.nets[load_.steps > 0 ? index : kActor];  // a network that only acts may have any critic
  return MlpView::of(net, model_.parameters);
}

ForwardArgs FusedNetwork::forward_args(int net, const Inputs& inputs, int rows, const std::uint8_t* active,
                                       float* values) const {
  return {{view(kActor), view(kCritic)}, {net, net + 1}, inputs, rows, active, values, {}, {}, shape_.action_rule()};
}

Command FusedNetwork::forward(const ForwardArgs& args) const {
  const int copies = divide_up(args.wanted.size(), nets_per_block_);
  return forward_->command(forward_->blocks(args.rows, forward_->threads(), copies), args);
}

}  // namespace shoal::kernels::cuda
