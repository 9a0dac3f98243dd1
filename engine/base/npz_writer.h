#pragma once

#include <deque>
#include <span>
#include <vector>

#include "engine/base/folder.h"
#include "engine/base/scratch_folder.h"

namespace shoal::engine {

/// Writes NumPy's .npz, with arrays that grow side by side. Each goes to a file of its own until `finish` joins them,
/// so memory does not grow with them.
class NpzWriter {
 public:
  explicit NpzWriter(std::filesystem::path file) : file_(std::move(file)), scratch_(file_) {}

  /// Returns the array's number. `dtype` is NumPy's, such as "<f4", and `row_shape` leaves out the axis that grows.
  int add(const std::string& name, const std::string& dtype, const std::vector<int>& row_shape);
  template <class T>
  void append(int array, std::span<const T> values, std::int64_t rows) {
    arrays_[array].part.write({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
    arrays_[array].rows += rows;
  }
  /// Until this returns, any earlier file of that name is as it was.
  void finish();

 private:
  struct Array {
    Array(std::string name, std::string dtype, std::vector<int> row_shape, const std::filesystem::path& path)
        : name(std::move(name)), dtype(std::move(dtype)), row_shape(std::move(row_shape)), path(path), part(path) {}

    /// Of the same length for any number of rows.
    std::string header() const;

    std::string name, dtype;
    std::vector<int> row_shape;
    std::filesystem::path path;
    OutputFile part;
    std::int64_t rows = 0;
  };

  std::filesystem::path file_;
  ScratchFolder scratch_;
  std::deque<Array> arrays_;
};

}  // namespace shoal::engine
