// The safetensors format: 8 bytes that give the length of a JSON header, the header, then the tensors' bytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <vector>

namespace shoal::run {

/// Whatever is missing or malformed throws a ConfigError that says what, but not in which file.
class Safetensors {
 public:
  using Shape = std::vector<std::int64_t>;

  static Safetensors parse(const std::string& bytes);
  /// Equal contents give equal bytes.
  std::string serialize() const;

  template <class T>
  void put(const std::string& name, const Shape& shape, const std::vector<T>& values) {
    tensors_[name] = {dtype(T{}), shape, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}};
  }

  template <class T>
  std::vector<T> get(const std::string& name, const Shape& shape) const {
    const std::string& bytes = find(name, dtype(T{}), sizeof(T), shape);
    std::vector<T> values(bytes.size() / sizeof(T));
    if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

  std::map<std::string, std::string> metadata;

 private:
  struct Tensor {
    std::string dtype;
    Shape shape;
    std::string bytes;
  };

  static const char* dtype(float) { return "F32"; }
  static const char* dtype(double) { return "F64"; }
  const std::string& find(const std::string& name, const std::string& dtype, std::size_t item_bytes,
                          const Shape& shape) const;

  std::map<std::string, Tensor> tensors_;
};

}  // namespace shoal::run
