#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

namespace shoal {

/// A dense, row-major view of memory on a batch's or a policy's device. It keeps that memory alive, and its copies
/// share it.
template <class T>
class Array {
 public:
  Array(const Array&) = default;  // there is no move, which would leave the source unusable
  Array& operator=(const Array&) = default;

  /// A device pointer where `device()` is a GPU. Use it on the batch's stream, or after `hand_over` or `wait`.
  T* data() const { return data_; }
  const std::vector<std::int64_t>& shape() const { return shape_; }
  /// The CUDA ordinal, or -1 for host memory.
  int device() const { return device_; }

  std::size_t size() const {
    std::size_t count = 1;
    for (const std::int64_t extent : shape_) count *= static_cast<std::size_t>(extent);
    return count;
  }

  /// The values in place. Throws unless they are in host memory.
  std::span<T> span() const& {
    if (device_ >= 0) throw std::invalid_argument("the array is on a GPU; use to_host(), or set device to cpu");
    return {data_, size()};
  }
  /// Deleted for a temporary array, whose memory the span would not keep alive.
  std::span<T> span() const&& = delete;

  /// Waits for the batch, and copies the values.
  std::vector<std::remove_const_t<T>> to_host() const {
    std::vector<std::remove_const_t<T>> values(size());
    if (!values.empty()) download_(values.data(), data_, values.size() * sizeof(T));
    return values;
  }

 private:
  friend class Batch;
  friend class Policy;
  using Download = std::function<void(void* to, const void* from, std::size_t bytes)>;

  Array(T* data, std::vector<std::int64_t> shape, int device, const void* batch, Download download)
      : data_(data), shape_(std::move(shape)), device_(device), batch_(batch), download_(std::move(download)) {}

  T* data_;
  std::vector<std::int64_t> shape_;
  int device_;
  const void* batch_;
  Download download_;  // shares ownership of the memory
};

}  // namespace shoal
