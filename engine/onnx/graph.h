// Builds an ONNX model, with the operators of opset 17.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace shoal::engine::onnx {

using Tensor = std::string;  // its name in the graph
using Integers = std::vector<std::int64_t>;
using Attributes = std::map<std::string, std::variant<std::int64_t, Integers>>;

enum Type { kFloat = 1, kInt32 = 6, kInt64 = 7, kBool = 9 };

class Graph {
 public:
  /// An input or an output has the shape [batch] followed by `row_shape`.
  Tensor input(const std::string& name, Type type, const Integers& row_shape);
  void output(const std::string& name, Type type, const Integers& row_shape, const Tensor& value);

  Tensor floats(std::span<const float> values, const Integers& shape);
  Tensor floats(std::span<const float> values) { return floats(values, {std::ssize(values)}); }
  Tensor real(float value) { return floats({&value, 1}, {}); }
  Tensor integers(const Integers& values, const Integers& shape);
  Tensor integers(const Integers& values) { return integers(values, {std::ssize(values)}); }

  /// Adds a node of one output.
  Tensor operator()(const std::string& operation, const std::vector<Tensor>& inputs, const Attributes& attributes = {});
  Tensor slice(const Tensor& x, int first, int count, int axis = 1);
  Tensor concat(const std::vector<Tensor>& parts, int axis = 1) { return (*this)("Concat", parts, {{"axis", axis}}); }
  /// Keeps the batch's axis.
  Tensor reshape(const Tensor& x, Integers row_shape);

  /// The bytes of an .onnx file.
  std::string model(const std::string& name) const;

 private:
  Tensor add_constant(Type type, const Integers& shape, std::span<const std::byte> bytes);
  void add_node(const std::string& operation, const std::vector<Tensor>& inputs, const Attributes& attributes,
                const Tensor& output);

  std::string fields_;  // of the GraphProto
  int tensors_ = 0;
};

}  // namespace shoal::engine::onnx
