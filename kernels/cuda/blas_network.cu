#include "cuda/layers.cuh"
#include "cuda/networks.h"
#include "layered/mlp.h"
#include "layered/ppo_rows.h"

namespace shoal::kernels::cuda {
namespace {

using layered::RowsInOrder;

/// Actor and critic take turns with the same activations.
template <class T>
class BlasNetwork final : public Network {
 public:
  BlasNetwork(Backend& memory, const Stream& stream, const Blas& blas, const NetworkShape& shape, ModelView model,
              NetworkLoad load)
      : Network(memory, load),
        device_(memory, stream, blas, false, shape, model.parameters),
        shape_(shape),
        normalizer_(model.normalizer),
        weights_(device_.weights(memory, model.parameters)),
        minibatch_size_(load.minibatch_size),
        chunk_(device_.chunk_rows(std::max(load.act_rows, load.minibatch_size), 1)),
        mlp_(memory, device_, shape, chunk_, minibatch_size_ > 0) {
    device_.reserve(memory, chunk_, divide_up(minibatch_size_, chunk_));
  }

  std::string description() const override { return device_.description(); }
  void parameters_changed() override { device_.round_parameters(); }
  void optimize(const AdamStep& step) override { device_.optimize(step); }

  void act(const ActBatch& batch) override {
    device_.for_chunks(batch.rows(), chunk_, [&](int, int first, int rows) {
      mlp_.gather(weights_, shape_.towers[kActor], {shape_, kActor, normalizer_, batch.observations},
                  RowsInOrder{first}, rows);
      device_.each_output(mlp_.forward(), rows, layered::ChooseActions(shape_, batch, first));
    });
  }

  void estimate_values(const RolloutView& rollout) override {
    device_.for_chunks(rollout.observation_count(), chunk_, [&](int, int first, int rows) {
      gather(shape_.value_net(), rollout, RowsInOrder{first}, rows);
      if (has_value_head()) return device_.estimate_values(run_to_value_head(rows), rollout.values + first);
      device_.each(rows, layered::StoreValues<RowsInOrder>{mlp_.forward(), {first}, rollout.values});
    });
  }

  void compute_gradient(const RolloutView& rollout, const Minibatch& minibatch, float* gradient) override {
    device_.sum_chunks(minibatch_size_, chunk_, {gradient, {0, shape_.parameters}},
                       [&](int, int first, int rows, const layered::Gradient& sums) {
                         for (int net = 0; net < shape_.nets(); ++net)
                           add_gradient(static_cast<Net>(net), rollout, {minibatch, first}, rows, sums);
                       });
  }

 private:
  void add_gradient(Net net, const RolloutView& rollout, const layered::RowsOfMinibatch& source, int rows,
                    const layered::Gradient& sums) {
    mlp_.begin(weights_, shape_.towers[net], rows);
    if (net == kActor || shape_.state_size > 0) gather(net, rollout, source, rows);
    if (net == kCritic && has_value_head()) {
      device_.add_value_gradient(run_to_value_head(rows), source, rollout.records, sums.at(critics_features().biases));
      mlp_.backward_hidden(sums);
    } else {
      device_.differentiate(mlp_.forward(), rows,
                            layered::DifferentiateLoss(shape_, net, rollout, source.minibatch, source),
                            mlp_.output_deltas(), sums);
      mlp_.backward(sums);
    }
  }

  bool has_value_head() const {
    return !shape_.shared_layers && !shape_.hidden.empty() && shape_.hidden.back() <= kWidestValueHead;
  }
  const Layer& critics_features() const { return shape_.towers[kCritic].layers[shape_.hidden.size() - 1]; }

  ValueHead<T> run_to_value_head(int rows) const {
    mlp_.forward_hidden(false);
    return {mlp_.features(), rows, padded(shape_.hidden.back()) / kRowPadding,
            weights_.parameters + critics_features().biases, shape_.activation};
  }

  template <class Source>
  void gather(Net net, const RolloutView& rollout, Source source, int rows) {
    mlp_.gather(weights_, shape_.towers[net], {shape_, net, normalizer_, rollout}, source, rows);
  }

  Layers<T> device_;
  NetworkShape shape_;
  Normalizer normalizer_;
  typename Layers<T>::Weights weights_;
  int minibatch_size_;
  int chunk_;  // rows
  layered::Mlp<Layers<T>> mlp_;
};

}  // namespace

std::unique_ptr<Network> make_blas_network(Backend& backend, const Stream& stream, const Blas& blas, bool bf16,
                                           const NetworkShape& shape, ModelView model, NetworkLoad load) {
  if (bf16) return std::make_unique<BlasNetwork<Bf16>>(backend, stream, blas, shape, model, load);
  return std::make_unique<BlasNetwork<float>>(backend, stream, blas, shape, model, load);
}

}  // namespace shoal::kernels::cuda
