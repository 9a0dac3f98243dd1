#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace shoal {

/// A dense, row-major view of a batch's memory, which it keeps alive. Each step or reset overwrites the contents.
template <class T>
class Array {
 public:
  /// A device pointer where `device()` is a GPU. Call `Batch::wait` before using it on a stream of your own.
  T* data() const { return data_; }
  const std::vector<std::int64_t>& shape() const { return shape_; }
  /// The CUDA ordinal, or -1 for host memory.
  int device() const { return device_; }

  std::size_t size() const {
    std::size_t count = 1;
    for (const std::int64_t extent : shape_) count *= static_cast<std::size_t>(extent);
    return count;
  }

  /// Waits for the batch, and copies the values.
  std::vector<std::remove_const_t<T>> to_host() const {
    std::vector<std::remove_const_t<T>> values(size());
    if (!values.empty()) download_(values.data(), data_, values.size() * sizeof(T));
    return values;
  }

 private:
  friend class Batch;
  using Download = std::function<void(void* to, const void* from, std::size_t bytes)>;

  Array(T* data, std::vector<std::int64_t> shape, int device, Download download)
      : data_(data), shape_(std::move(shape)), device_(device), download_(std::move(download)) {}

  T* data_;
  std::vector<std::int64_t> shape_;
  int device_;
  Download download_;  // shares ownership of the batch's memory
};

}  // namespace shoal
