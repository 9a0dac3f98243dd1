// A layer around a cell, as kernels/device/recurrence.h defines one. The cell also has a `kName`.
#pragma once

#include "kernels/nn/layer.h"

namespace shoal::kernels {

template <Device D, class Cell>
class Recurrent final : public Layer<D> {
 public:
  using Value = typename D::Value;

  static LayerKind kind() {
    const auto declare = [](LayerShape& shape, ParameterTable& table) {
      const int size = shape.outputs = shape.spec.options[0];
      shape.linears = {table.add_linear(shape.inputs, Cell::kGates * size, 1, "_ih"),
                       table.add_linear(size, Cell::kGates * size, 1, "_hh")};
      shape.states.assign(Cell::kStates, size);
    };
    return {Cell::kName, {{.name = "size", .multiple = kRowPadding}}, declare};
  }

  Recurrent(const D& device, const LayerShape& shape, Capacity capacity)
      : Layer<D>(device, shape, capacity),
        from_input_(shape.linears[0]),
        from_hidden_(shape.linears[1]),
        size_(shape.outputs),
        x_(device.backend(), Cell::kGates * capacity.samples * size_),
        h_(device.backend(), Cell::kGates * capacity.samples * size_),
        scratch_(device.backend(), (Cell::kStates + 1) * round_up(capacity.learned_rows, kRowPadding) * size_),
        packed_weights_(device.backend(), device.packed_recurrent_weights(from_hidden_)) {
    for (int part = 0; part < Cell::kStates; ++part) {
      before_[part] = {device.backend(), capacity.samples * size_};
      if (kIsRounded || part > 0) after_[part] = {device.backend(), capacity.samples * size_};
      if (kIsRounded) rounded_before_[part] = {device.backend(), capacity.samples * size_};
    }
  }

  std::vector<StateArrays> states() const override {
    const Recurrence<Cell, Value> all = arrays({});
    std::vector<StateArrays> parts(Cell::kStates);
    for (int part = 0; part < Cell::kStates; ++part) parts[part] = {all.before[part], all.after[part], size_};
    return parts;
  }

  void forward(const Pass& pass, const Value* x) override {
    Recurrence<Cell, Value> all = arrays(pass);
    all.input_biases = pass.parameters->values + from_input_.biases;
    all.hidden_biases = pass.parameters->values + from_hidden_.biases;
    this->device_.multiply(*pass.parameters, from_input_, pass.size(), x, all.x);
    this->device_.recur(*pass.parameters, from_hidden_, all, packed_weights_);
  }

  void backward(const Pass& pass, const Value* x, Value* grad_y, Value* grad_x, const Gradient* gradient) override {
    const D& device = this->device_;
    const Recurrence<Cell, Value> all = arrays(pass);
    const auto biases = [&](const Linear& linear) {
      return gradient != nullptr ? gradient->at(linear.biases) : nullptr;
    };
    device.recur_backward(
        *pass.parameters, from_hidden_, all,
        RecurrenceGradients<Value>{grad_y, biases(from_input_), biases(from_hidden_), scratch_.data()},
        packed_weights_);
    backward_product(device, pass, from_input_, x, all.x, grad_x, gradient);
    if (gradient != nullptr)
      device.add_weight_gradient(from_hidden_, pass.size(), all.h, all.saved_before[0], *gradient);
  }

 private:
  /// The state itself is always fp32, since bf16 would lose its small changes.
  static constexpr bool kIsRounded = !std::is_same_v<Value, float>;

  Recurrence<Cell, Value> arrays(const Pass& pass) const {
    Recurrence<Cell, Value> all{};
    all.steps = pass.steps;
    all.rows = pass.rows;
    all.size = size_;
    all.continues = pass.continues;
    all.is_for_gradient = pass.is_for_gradient;
    all.x = x_.data();
    all.h = h_.data();
    all.y = this->y();
    for (int part = 0; part < Cell::kStates; ++part) {
      all.before[part] = before_[part].data();
      all.after[part] = after_[part].data();
      all.saved_before[part] = rounded_before_[part].data();
      if constexpr (!kIsRounded) all.saved_before[part] = all.before[part];
    }
    if constexpr (!kIsRounded) all.after[0] = all.y;
    return all;
  }

  Linear from_input_, from_hidden_;
  int size_;
  Buffer<Value> x_, h_;
  Buffer<float> scratch_;
  Buffer<std::uint32_t> packed_weights_;
  std::array<Buffer<float>, Cell::kStates> before_, after_;
  std::array<Buffer<Value>, Cell::kStates> rounded_before_;
};

template <Device D, class Cell>
inline constexpr bool kTakesBf16<Recurrent<D, Cell>> = true;

}  // namespace shoal::kernels
