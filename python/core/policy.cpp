#include "array.h"

namespace shoal::python {
namespace {

using MaybeBorrowed = std::optional<Borrowed>;

template <class T>
std::span<T> span_or_none(const MaybeBorrowed& array) {
  return array ? array->span<T>() : std::span<T>();
}

/// The arrays are on the policy's device. `results` takes the probabilities of the choices if `gives_chances`.
void act(PyPolicy& self, const Borrowed& observations, const Borrowed& results, bool gives_chances, bool greedy,
         const MaybeBorrowed& masks, const MaybeBorrowed& memory) {
  const ActOptions options{greedy, span_or_none<const std::uint8_t>(masks), span_or_none<float>(memory)};
  self.use([&](Policy& policy) {
    const auto act_on = [&](auto observed) {
      if (gives_chances) return policy.probabilities(observed, results.span<float>(), options);
      if (results.array.dtype() == nb::dtype<float>()) return policy.act(observed, results.span<float>(), options);
      policy.act(observed, results.span<int>(), options);
    };
    observations.array.dtype() == nb::dtype<float>() ? act_on(observations.span<const float>())
                                                     : act_on(observations.span<const std::uint8_t>());
  });
}

template <class T>
PyArray zeros(PyPolicy& self, const std::vector<std::int64_t>& shape) {
  return {nb::find(self), self.mutex(), self.use([&](const Policy& policy) { return policy.zeros<T>(shape); })};
}

}  // namespace

void bind_policy(nb::module_& module) {
  nb::class_<PyPolicy>(module, "Policy")
      .def_static(
          "load",
          [](const std::filesystem::path& path, const std::string& name, const std::string& device,
             std::uintptr_t stream, nb::handle /*stream_owner*/) {
            const PolicyOptions options{device, reinterpret_cast<void*>(stream)};
            return new PyPolicy(without_gil([&] { return Policy::load(path, name, options); }));
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::keep_alive<0, 5>())
      .def("observation_size", [](const PyPolicy& self) { return self->observation_size(); })
      .def("observation_shape", [](const PyPolicy& self) { return self->observation_shape(); })
      .def("action_space", [](const PyPolicy& self) { return record(self->action_space()); })
      .def("memory_size", [](const PyPolicy& self) { return self->memory_size(); })
      .def("device", [](const PyPolicy& self) { return self->device(); })
      .def("hand_over",
           [](PyPolicy& self, std::uintptr_t stream) {
             self.use([&](const Policy& policy) { policy.hand_over(reinterpret_cast<void*>(stream)); });
           })
      .def("integer_zeros", &zeros<int>)
      .def("real_zeros", &zeros<float>)
      .def("reseed", [](PyPolicy& self, std::uint64_t seed) { self.use([&](Policy& policy) { policy.reseed(seed); }); })
      .def("act", &act, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace shoal::python
