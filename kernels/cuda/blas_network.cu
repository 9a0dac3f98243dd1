#include "cuda/blas_kernels.cuh"
#include "cuda/elementwise.h"
#include "cuda/networks.h"

namespace shoal::kernels::cuda {
namespace {

constexpr int kChunkValues = 1 << 24;  // in the widest matrix: enough to fill any card, and a bound on memory

/// Rows go through in chunks. Actor and critic take turns with the same activations.
template <class T>
class BlasNetwork final : public Network {
 public:
  BlasNetwork(Backend& backend, const Stream& stream, const Blas& blas, const NetworkShape& shape, ModelView model,
              NetworkLoad load)
      : stream_(stream),
        blas_(blas),
        shape_(shape),
        model_(model),
        optimizer_(backend, stream, model.parameters, shape.parameters, kRounded),
        minibatch_size_(load.minibatch_size),
        chunk_(std::clamp(kChunkValues / shape.widest, 1, std::max({load.act_rows, load.minibatch_size, 1}))),
        loss_blocks_(grid_for(stream, std::min(chunk_, minibatch_size_)).blocks.x),
        outputs_(backend, static_cast<std::size_t>(chunk_) * padded(shape.heads.total)) {
    for (const Layer& layer : shape.layers[kActor]) inputs_.emplace_back(backend, chunk_ * layer.stride());
    if (minibatch_size_ == 0) return;
    for (Buffer<T>& deltas : deltas_) deltas = Buffer<T>(backend, chunk_ * shape.widest);
    ones_ = {backend, std::vector<T>(padded(chunk_), static_cast<T>(1.f))};
    loss_partials_ = Buffer<LossSums<float>>(backend, 2 * divide_up(minibatch_size_, chunk_) * loss_blocks_);
  }

  std::string description() const override { return kRounded ? "cuBLAS, bf16" : "cuBLAS, fp32"; }
  void parameters_changed() override { optimizer_.refresh_copy(); }
  void optimize(const AdamStep& step) override { optimizer_.step(step); }

  void act(const ActBatch& batch) override {
    for_chunks(batch.rows(), [&](int first, int rows) {
      gather(batch.observations, RowsInOrder{first}, rows);
      launch(stream_, choose_kernel, grid_for(stream_, rows), batch, first, forward(kActor, rows));
    });
  }

  void estimate_values(const RolloutView& rollout) override {
    for_chunks(rollout.observation_count(), [&](int first, int rows) {
      gather(rollout.observations, RowsInOrder{first}, rows);
      launch(stream_, values_kernel, grid_for(stream_, rows), forward(kCritic, rows), rollout.values + first);
    });
  }

  void compute_gradient(const RolloutView& rollout, const Minibatch& minibatch, float* gradient) override {
    LossSums<float>* block_sums = loss_partials_.data();
    for_chunks(minibatch_size_, [&](int first, int rows) {
      const RowsOfMinibatch source{minibatch, first};
      gather(rollout.observations, source, rows);
      for (const Net net : {kActor, kCritic}) {
        launch(stream_, loss_kernel<T>, {dim3(loss_blocks_)}, net, rollout, shape_.heads, source, forward(net, rows),
               deltas_[0].data(), block_sums);
        block_sums += loss_blocks_;
        backward(net, rows, gradient, first > 0);
      }
    });
    sum_partials(stream_, reinterpret_cast<const float*>(loss_partials_.data()),
                 static_cast<int>(loss_partials_.size()), kLossTerms, gradient + shape_.parameters);
  }

 private:
  static constexpr bool kRounded = std::is_same_v<T, Bf16>;

  template <class Visit>
  void for_chunks(int total, const Visit& visit) const {
    for (int first = 0; first < total; first += chunk_) visit(first, std::min(chunk_, total - first));
  }

  Matrix weights(const Layer& layer) const {
    if (kRounded) return {optimizer_.rounded() + layer.weights, layer.stride()};
    return {model_.parameters + layer.weights, layer.stride()};
  }

  Grid grid_of(int rows, int stride) const { return grid_for(stream_, rows * stride / kRowPadding); }

  template <class Rows>
  void gather(const float* observations, Rows source, int rows) const {
    const int size = shape_.observation_size;
    launch(stream_, gather_kernel<T, Rows>, grid_of(rows, padded(size)), observations, size, model_.normalizer, source,
           rows, inputs_[0].data());
  }

  OutputRows forward(Net net, int rows) const {
    const std::vector<Layer>& layers = shape_.layers[net];
    for (std::size_t depth = 0;; ++depth) {
      const Layer& layer = layers[depth];
      const int stride = padded(layer.outputs);
      const bool is_last = depth + 1 == layers.size();
      blas_.multiply(rows, layer.outputs, layer.stride(), {inputs_[depth].data(), layer.stride()},
                     weights(layer).transposed(),
                     is_last ? Matrix(outputs_.data(), stride) : Matrix(inputs_[depth + 1].data(), stride));
      const float* biases = model_.parameters + layer.biases;
      if (is_last) return {outputs_.data(), biases, rows, layer.outputs};
      launch(stream_, activate_kernel<T>, grid_of(rows, stride), inputs_[depth + 1].data(), biases, rows, stride,
             shape_.activation);
    }
  }

  /// Starts from the derivatives in `deltas_[0]`.
  void backward(Net net, int rows, float* gradient, bool accumulate) const {
    const std::vector<Layer>& layers = shape_.layers[net];
    T* current = deltas_[0].data();
    T* earlier = deltas_[1].data();
    for (std::size_t depth = layers.size(); depth-- > 0; std::swap(current, earlier)) {
      const Layer& layer = layers[depth];
      const int stride = layer.stride();
      const Matrix deltas(current, padded(layer.outputs));
      blas_.multiply(layer.outputs, stride, rows, deltas.transposed(), {inputs_[depth].data(), stride},
                     {gradient + layer.weights, stride}, accumulate);
      blas_.multiply(1, deltas.stride, rows, {ones_.data(), padded(chunk_)}, deltas,
                     {gradient + layer.biases, deltas.stride}, accumulate);
      if (depth == 0) break;
      blas_.multiply(rows, stride, layer.outputs, deltas, weights(layer), {earlier, stride});
      launch(stream_, slope_kernel<T>, grid_of(rows, stride), earlier, inputs_[depth].data(),
             rows * stride / kRowPadding, shape_.activation);
    }
  }

  const Stream& stream_;
  const Blas& blas_;
  NetworkShape shape_;
  ModelView model_;
  Optimizer optimizer_;
  int minibatch_size_;
  int chunk_;  // rows
  int loss_blocks_;
  Buffer<float> outputs_;
  std::vector<Buffer<T>> inputs_;  // by layer
  std::array<Buffer<T>, 2> deltas_;
  Buffer<T> ones_;                         // a product with them sums over the rows
  Buffer<LossSums<float>> loss_partials_;  // [chunk][net][block]
};

}  // namespace

std::unique_ptr<Network> make_blas_network(Backend& backend, const Stream& stream, const Blas& blas, bool bf16,
                                           const NetworkShape& shape, ModelView model, NetworkLoad load) {
  if (bf16) return std::make_unique<BlasNetwork<Bf16>>(backend, stream, blas, shape, model, load);
  return std::make_unique<BlasNetwork<float>>(backend, stream, blas, shape, model, load);
}

}  // namespace shoal::kernels::cuda
