// A recurrent network that acts with one kernel a step. It learns a layer at a time.
#pragma once

#include "kernels/fused/cuda/value_head.cuh"

namespace shoal::kernels::cuda {

/// An actor as its kernel takes it.
struct StreamedActor {
  static constexpr int kMostLayers = 8;

  enum Kind { kDense, kGru, kLstm };
  struct Layer {
    Kind kind;
    Linear linear;
    FastActivation activation = {};  // of a dense layer
    Linear from_hidden = {};         // of a recurrent layer
    int first_state = 0;             // within a row of the hidden state
  };

  /// Empty where the actor is not recurrent, has a layer that the kernel does not know, or is too wide.
  static std::optional<StreamedActor> plan(const NetworkShape& shape);

  /// The model must keep its parameters rounded.
  void act(const CudaQueue& queue, const ModelView& model, const ActBatch& batch) const;

  int depth = 0;
  Layer layers[kMostLayers] = {};
  Linear head = {};
  int hidden_state_size = 0;
  int input_stride = 0, stride = 0;  // of the rows in shared memory: the inputs', and any layer's outputs'
};

template <class T>
class RecurrentNetwork final : public BlasNetwork<T> {
 public:
  RecurrentNetwork(Backend backend, ModelView model, NetworkLoad load, const StreamedActor& actor)
      : BlasNetwork<T>(backend, model, load), queue_(CudaQueue::of(backend)), actor_(actor) {
    model.parameters.keep_rounded(backend);
  }

  std::string description() const override { return "fused recurrent kernels and " + BlasNetwork<T>::description(); }
  void act(const ActBatch& batch) override { actor_.act(queue_, this->model_, batch); }

 private:
  const CudaQueue& queue_;
  StreamedActor actor_;
};

}  // namespace shoal::kernels::cuda
