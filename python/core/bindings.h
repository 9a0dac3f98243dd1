// The extension shoal._core: the C++ API as it is. The package's Python modules make it convenient.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <shoal/shoal.h>

#include <mutex>
#include <span>
#include <utility>

namespace shoal::python {

namespace nb = nanobind;
using namespace nb::literals;

void bind_arrays(nb::module_& module);
void bind_batch(nb::module_& module);
void bind_policy(nb::module_& module);
void bind_training(nb::module_& module);

/// A NumPy array whose type and shape the caller has checked.
template <class T>
using HostArray = nb::ndarray<T, nb::c_contig, nb::device::cpu>;

template <class T>
std::span<T> span_of(const HostArray<T>& array) {
  return {array.data(), array.size()};
}

auto without_gil(const auto& work) {
  const nb::gil_scoped_release released;
  return work();
}

/// An object that threads take turns to use, without the GIL.
template <class T>
class Guarded {
 public:
  explicit Guarded(T value) : value_(std::move(value)) {}

  auto use(const auto& work) {
    return without_gil([&] {
      const std::scoped_lock turn(mutex_);  // after releasing the GIL, or waiting would stall every thread
      return work(value_);
    });
  }

  std::mutex* mutex() const { return &mutex_; }

  /// Access without the lock, only for members that never change.
  const T& operator*() const { return value_; }
  const T* operator->() const { return &value_; }

 private:
  T value_;
  mutable std::mutex mutex_;
};

using PyPolicy = Guarded<Policy>;

// The API's plain structs, as the dataclasses of shoal/_records.py.
nb::object record(const ActionSpace& space);
nb::object record(const EnvSpec& spec);
nb::object record(const Evaluation& evaluation);
nb::object record(const PairedEvaluation& paired);
nb::object record(const Metrics& metrics);
nb::object record(const Placement& placement);
nb::object record(const ReplaySummary& replay);
nb::object record(const Run& run);
nb::object record(const Comparison& comparison);

}  // namespace shoal::python
