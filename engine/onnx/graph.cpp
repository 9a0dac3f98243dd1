#include "engine/onnx/graph.h"

#include <fmt/format.h>

#include "engine/base/protobuf.h"

namespace shoal::engine::onnx {
namespace {

constexpr int kIrVersion = 8, kOpset = 17;

// The numbers of the fields in onnx.proto.
enum ModelField { kModelIrVersion = 1, kModelProducer = 2, kModelGraph = 7, kModelOpset = 8 };
enum GraphField { kGraphNode = 1, kGraphName = 2, kGraphInitializer = 5, kGraphInput = 11, kGraphOutput = 12 };
enum NodeField { kNodeInput = 1, kNodeOutput = 2, kNodeOperation = 4, kNodeAttribute = 5 };
enum AttributeField { kAttributeName = 1, kAttributeInt = 3, kAttributeInts = 8, kAttributeType = 20 };
enum TensorField { kTensorExtent = 1, kTensorType = 2, kTensorName = 8, kTensorBytes = 9 };
constexpr int kOpsetVersion = 2, kTypeIsInt = 2, kTypeIsInts = 7;
constexpr int kValueName = 1, kValueType = 2, kTypeTensor = 1, kElementType = 1, kShape = 2;
constexpr int kShapeAxis = 1, kAxisExtent = 1, kAxisName = 2;

std::string text(int field, const std::string& bytes) { return protobuf::field(field, protobuf::kDelimited, bytes); }

std::string number(int field, std::int64_t value) {
  return protobuf::field(field, protobuf::kVarint, protobuf::varint(value));
}

std::string numbers(int field, const Integers& values) {
  std::string fields;
  for (const std::int64_t value : values) fields += number(field, value);
  return fields;
}

std::string value_info(const std::string& name, Type type, const Integers& row_shape) {
  std::string axes = text(kShapeAxis, text(kAxisName, "batch"));
  for (const std::int64_t extent : row_shape) axes += text(kShapeAxis, number(kAxisExtent, extent));
  return text(kValueName, name) + text(kValueType, text(kTypeTensor, number(kElementType, type) + text(kShape, axes)));
}

}  // namespace

Tensor Graph::input(const std::string& name, Type type, const Integers& row_shape) {
  fields_ += text(kGraphInput, value_info(name, type, row_shape));
  return name;
}

void Graph::output(const std::string& name, Type type, const Integers& row_shape, const Tensor& value) {
  add_node("Identity", {value}, {}, name);
  fields_ += text(kGraphOutput, value_info(name, type, row_shape));
}

Tensor Graph::floats(std::span<const float> values, const Integers& shape) {
  return add_constant(kFloat, shape, std::as_bytes(values));
}

Tensor Graph::integers(const Integers& values, const Integers& shape) {
  return add_constant(kInt64, shape, std::as_bytes(std::span(values)));
}

Tensor Graph::operator()(const std::string& operation, const std::vector<Tensor>& inputs,
                         const Attributes& attributes) {
  Tensor result = fmt::format("{}_{}", operation, tensors_++);
  add_node(operation, inputs, attributes, result);
  return result;
}

Tensor Graph::slice(const Tensor& x, int first, int count, int axis) {
  return (*this)("Slice", {x, integers({first}), integers({first + count}), integers({axis})});
}

Tensor Graph::reshape(const Tensor& x, Integers row_shape) {
  row_shape.insert(row_shape.begin(), 0);  // which copies the extent
  return (*this)("Reshape", {x, integers(row_shape)});
}

std::string Graph::model(const std::string& name) const {
  return number(kModelIrVersion, kIrVersion) + text(kModelProducer, "shoal") +
         text(kModelOpset, number(kOpsetVersion, kOpset)) + text(kModelGraph, text(kGraphName, name) + fields_);
}

Tensor Graph::add_constant(Type type, const Integers& shape, std::span<const std::byte> bytes) {
  Tensor name = fmt::format("constant_{}", tensors_++);
  fields_ +=
      text(kGraphInitializer, numbers(kTensorExtent, shape) + number(kTensorType, type) + text(kTensorName, name) +
                                  text(kTensorBytes, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  return name;
}

void Graph::add_node(const std::string& operation, const std::vector<Tensor>& inputs, const Attributes& attributes,
                     const Tensor& output) {
  std::string node = text(kNodeOperation, operation) + text(kNodeOutput, output);
  for (const Tensor& input : inputs) node += text(kNodeInput, input);
  for (const auto& [name, value] : attributes) {
    const auto* list = std::get_if<Integers>(&value);
    const std::string content = list != nullptr
                                    ? number(kAttributeType, kTypeIsInts) + numbers(kAttributeInts, *list)
                                    : number(kAttributeType, kTypeIsInt) + number(kAttributeInt, std::get<0>(value));
    node += text(kNodeAttribute, text(kAttributeName, name) + content);
  }
  fields_ += text(kGraphNode, node);
}

}  // namespace shoal::engine::onnx
