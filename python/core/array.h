// Memory on a device, as Python sees it.
#pragma once

#include <variant>

#include "bindings.h"

namespace shoal::python {

struct PyArray {
  nb::object owner;  // a batch or a policy
  std::mutex* turn;  // that owner's
  std::variant<Array<float>, Array<const float>, Array<int>, Array<std::uint8_t>, Array<const std::uint8_t>,
               Array<const Ending>>
      values;
  bool holds_flags = true;  // an array of bytes is one of bools, unless it holds observed bytes
};

/// Another library's array, or one of shoal's, from a DLPack capsule.
struct Borrowed {
  /// The caller has checked the type.
  template <class T>
  std::span<T> span() const {
    return {static_cast<T*>(const_cast<void*>(array.data())), array.size()};
  }

  nb::ndarray<nb::ro> array;
};

}  // namespace shoal::python
