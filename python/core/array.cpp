#include "array.h"

namespace shoal::python {
namespace {

template <class T>
constexpr nb::dlpack::dtype dtype_of(const PyArray& array) {
  using Value = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Value, std::uint8_t>) {
    return array.holds_flags ? nb::dtype<bool>() : nb::dtype<Value>();
  } else if constexpr (std::is_same_v<Value, Ending>) {
    return nb::dtype<std::underlying_type_t<Ending>>();
  } else {
    return nb::dtype<Value>();
  }
}

/// Shows `data` as an array of that framework, shaped as `like`. It is read-only where `T` is const.
template <class Framework, class T, class Like>
nb::object expose(const PyArray& self, T* data, const Array<Like>& like, int device, nb::handle owner) {
  using Exposed = std::conditional_t<std::is_const_v<T>, nb::ndarray<Framework, nb::ro>, nb::ndarray<Framework>>;
  const std::vector<std::size_t> shape(like.shape().begin(), like.shape().end());
  return Exposed(data, shape.size(), shape.data(), owner, nullptr, dtype_of<T>(self),
                 device < 0 ? nb::device::cpu::value : nb::device::cuda::value, std::max(device, 0))
      .cast(nb::rv_policy::reference);
}

/// An object that gives DLPack capsules, which keep `self` alive, and knows nothing of streams.
nb::object exporter(const PyArray& self) {
  return std::visit(
      [&](const auto& array) {
        return expose<nb::array_api>(self, array.data(), array, array.device(), nb::find(self));
      },
      self.values);
}

nb::object to_host(const PyArray& self) {
  const auto download = [&](const auto& array) {
    using Values = decltype(array.to_host());
    auto* values = new Values(without_gil([&] {
      const std::scoped_lock turn(*self.turn);
      return array.to_host();
    }));
    const nb::capsule owner(values, [](void* own) noexcept { delete static_cast<Values*>(own); });
    return expose<nb::numpy>(self, values->data(), array, -1, owner);
  };
  return std::visit(download, self.values);
}

std::vector<std::int64_t> shape_of(const PyArray& self) {
  return std::visit([](const auto& array) { return array.shape(); }, self.values);
}

const char* name_of(nb::dlpack::dtype type) {
  if (type == nb::dtype<float>()) return "float32";
  if (type == nb::dtype<int>()) return "int32";
  if (type == nb::dtype<bool>()) return "bool";
  return type == nb::dtype<std::uint8_t>() ? "uint8" : "another type";
}

const char* dtype_name(const PyArray& self) {
  return name_of(std::visit([&]<class T>(const Array<T>&) { return dtype_of<T>(self); }, self.values));
}

/// Empty unless the array is dense, and writable if it must be.
std::optional<Borrowed> borrow(nb::handle capsule, bool is_written) {
  const auto as = [&]<class Wanted>(Wanted array) {
    return nb::try_cast(capsule, array, false) ? std::optional(Borrowed{nb::ndarray<nb::ro>(array)}) : std::nullopt;
  };
  return is_written ? as(nb::ndarray<nb::c_contig>()) : as(nb::ndarray<nb::ro, nb::c_contig>());
}

}  // namespace

void bind_arrays(nb::module_& module) {
  nb::class_<PyArray>(module, "Array")
      .def("shape", &shape_of)
      .def("dtype", &dtype_name)
      .def("exporter", &exporter)
      .def("to_host", &to_host);
  nb::class_<Borrowed>(module, "Borrowed")
      .def("shape",
           [](const Borrowed& self) {
             return std::vector(self.array.shape_ptr(), self.array.shape_ptr() + self.array.ndim());
           })
      .def("dtype", [](const Borrowed& self) { return name_of(self.array.dtype()); });
  module.def("borrow", &borrow);
}

}  // namespace shoal::python
