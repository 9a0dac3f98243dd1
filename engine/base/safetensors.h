// The safetensors format: 8 bytes that give the length of a JSON header, the header, then the tensors' bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "engine/base/bytes.h"

namespace shoal::engine {

struct TensorType {
  using Shape = std::vector<std::int64_t>;

  template <class T>
  static TensorType of(Shape shape) {
    const std::string kind = std::is_floating_point_v<T> ? "F" : std::is_signed_v<T> ? "I" : "U";
    const std::string bits = std::to_string(8 * sizeof(T));
    return {kind + bits, sizeof(T), std::move(shape)};
  }

  std::size_t bytes() const;

  std::string dtype;
  std::size_t item_bytes;
  Shape shape;
};

/// A view of a file's bytes, which must outlive it. Whatever is missing or malformed throws a ConfigError that says
/// what, but not in which file.
class Safetensors {
 public:
  using Shape = TensorType::Shape;

  struct Tensor {
    std::string dtype;
    Shape shape;
    std::string_view bytes;
  };

  static Safetensors parse(std::string_view bytes);

  std::string_view find(const std::string& name, const TensorType& type) const;

  template <class T>
  std::vector<T> get(const std::string& name, const Shape& shape) const {
    return values_of<T>(find(name, TensorType::of<T>(shape)));
  }

  /// Adds or replaces a tensor, and takes ownership of its bytes.
  void put(const std::string& name, const TensorType& type, std::string bytes) {
    tensors_[name] = {type.dtype, type.shape, *owned_.emplace_back(std::make_shared<std::string>(std::move(bytes)))};
  }
  const std::map<std::string, Tensor>& tensors() const { return tensors_; }

  std::map<std::string, std::string> metadata;

 private:
  std::map<std::string, Tensor> tensors_;
  std::vector<std::shared_ptr<const std::string>> owned_;
};

/// Writes wider types first, so that every tensor is aligned, and otherwise by name. Equal contents give equal bytes.
class SafetensorsWriter {
 public:
  using Sink = std::function<void(std::string_view)>;

  /// `produce` is called when the tensor's turn comes, so that a large file need never be in memory.
  void put(const std::string& name, TensorType type, std::function<void(const Sink&)> produce) {
    tensors_[name] = {std::move(type), std::move(produce)};
  }

  template <class T>
  void put(const std::string& name, const TensorType::Shape& shape, const std::vector<T>& values) {
    put(name, TensorType::of<T>(shape), [bytes = bytes_of(values)](const Sink& sink) { sink(bytes); });
  }

  void write(const Sink& sink) const;
  std::string serialize() const;

  std::map<std::string, std::string> metadata;

 private:
  struct Tensor {
    TensorType type;
    std::function<void(const Sink&)> produce;
  };

  std::map<std::string, Tensor> tensors_;
};

}  // namespace shoal::engine
