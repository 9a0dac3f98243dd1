// The interface of a layer. docs/extending.md shows how to add one.
#pragma once

#include "kernels/device/device.h"
#include "kernels/nn/activations.h"
#include "kernels/nn/parameter_table.h"

namespace shoal::kernels {

inline constexpr int kMaxWidth = 16'384;
inline constexpr int kMaxScratch = 1 << 24;  // the values that a layer works on for one sample

/// Values in the order [height][width][channels]. It has no pixels where the values are no image.
struct Image {
  SHOAL_FN int pixels() const { return height * width; }

  int height = 0, width = 0, channels = 0;
};

/// An entry of a network's list: a kind of layer with a value for each of its options, or an activation's name.
struct LayerSpec {
  bool operator==(const LayerSpec&) const = default;

  std::string kind;
  std::vector<int> options = {};
};

/// A layer in its place in a net. Its kind's `declare` fills in the members from `outputs` on.
struct LayerShape {
  LayerSpec spec;
  int inputs;
  // For a kind that reads the observation's structure.
  Image image = {};
  std::vector<EntitySet> entity_sets = {};
  int passed = 0;  // the last inputs, such as ids, which are not observed; they become the last outputs

  int outputs = inputs;
  Image output_image = {};
  int positions = 1;            // the most rows that a sample takes in one of the layer's matrices
  std::int64_t scratch = 0;     // the values in a sample's rows of the largest such matrix
  const char* fault = nullptr;  // why the layer cannot be built
  std::vector<Linear> linears = {};
  std::vector<int> vectors = {};  // offsets of its other parameters
  std::vector<int> states = {};   // sizes of the parts of its recurrent state
  Activation activation = Activation::kLinear;
};

/// A whole number that a config gives a layer. `{KIND: N}` sets the first option.
struct LayerOption {
  std::string name;
  int fallback = 0;  // the default; 0 where the option is required
  int multiple = 1;
};

struct LayerKind {
  enum Reads { kAnyValues, kImage, kEntities };

  std::string name;
  std::vector<LayerOption> options;
  void (*declare)(LayerShape& shape, ParameterTable& table);
  Reads reads = kAnyValues;
  bool is_activated = false;  // the policy's activation follows it, and it applies `LayerShape::activation` itself
  bool takes_bf16 = false;    // `layer_kinds` sets it from kTakesBf16
};

/// The kinds that layers/registry.h lists.
const std::vector<LayerKind>& layer_kinds();
/// Null for an unknown name.
const LayerKind* layer_kind(const std::string& name);

/// A chunk of sequences on its way through a net. Matrices are [step][row][...].
struct Pass {
  const Parameters* parameters;
  int rows;
  int steps = 1;
  const std::uint8_t* continues = nullptr;  // [step][row]: whether the next step starts from this one's hidden state
  /// If true, `backward` may follow. If false, the caller may read the `StateArrays` instead.
  bool is_for_gradient = true;

  int size() const { return steps * rows; }
};

/// Upper bounds on the size of a layer's passes.
struct Capacity {
  std::size_t samples;
  std::size_t learned_rows;  // 0 where there is no backward pass
};

/// A part of a recurrent state, as [step][row][size]. The caller sets the first step of `before`.
struct StateArrays {
  float* before;
  float* after;
  int size;
};

template <Device D>
class Layer {
 public:
  using Value = typename D::Value;

  /// The device and the shape must outlive it.
  Layer(const D& device, const LayerShape& shape, Capacity capacity)
      : device_(device), shape_(shape), y_(device.backend(), capacity.samples * padded(shape.outputs)) {}
  virtual ~Layer() = default;

  /// Writes `y()`, with zeros in its padding.
  virtual void forward(const Pass& pass, const Value* x) = 0;
  /// Follows `forward` on the same pass, and may overwrite `grad_y`. It writes `grad_x`, with zeros in its padding, and
  /// adds to `gradient`; either may be null.
  virtual void backward(const Pass& pass, const Value* x, Value* grad_y, Value* grad_x, const Gradient* gradient) = 0;
  /// One entry for each of `LayerShape::states`.
  virtual std::vector<StateArrays> states() const { return {}; }

  Value* y() const { return y_.data(); }

 protected:
  const D& device_;
  const LayerShape& shape_;

 private:
  Buffer<Value> y_;
};

/// Whether a layer's class also works on a device whose `Value` is bf16. A net runs in bf16 if all its layers do.
template <class L>
inline constexpr bool kTakesBf16 = false;

/// The backward pass of y = x W', without the biases. `grad_x` and `gradient` may be null.
template <Device D, class Value>
void backward_product(const D& device, const Pass& pass, const Linear& linear, const Value* x, const Value* grad_y,
                      Value* grad_x, const Gradient* gradient) {
  if (gradient != nullptr) device.add_weight_gradient(linear, pass.size(), grad_y, x, *gradient);
  if (grad_x != nullptr) device.input_gradient(*pass.parameters, linear, pass.size(), grad_y, grad_x);
}

}  // namespace shoal::kernels
