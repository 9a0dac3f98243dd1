#include <variant>

#include "bindings.h"

namespace shoal::python {
namespace {

struct PyBatch {
  nb::object stream_owner;  // first, so that it outlives the batch
  Guarded<Batch> batch;
};

struct PyArray {
  nb::object owner;  // a PyBatch
  std::variant<Array<float>, Array<const float>, Array<int>, Array<std::uint8_t>, Array<const std::uint8_t>,
               Array<const Ending>>
      values;
  bool holds_flags = true;  // an array of bytes is one of bools, unless it holds observed bytes

  Guarded<Batch>& batch() const { return nb::cast<PyBatch&>(owner).batch; }
};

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
    auto* values = new Values(self.batch().use([&](Batch&) { return array.to_host(); }));
    const nb::capsule owner(values, [](void* own) noexcept { delete static_cast<Values*>(own); });
    return expose<nb::numpy>(self, values->data(), array, -1, owner);
  };
  return std::visit(download, self.values);
}

std::vector<std::int64_t> shape_of(const PyArray& self) {
  return std::visit([](const auto& array) { return array.shape(); }, self.values);
}

const char* dtype_name(const PyArray& self) {
  const auto type = std::visit([&]<class T>(const Array<T>&) { return dtype_of<T>(self); }, self.values);
  if (type == nb::dtype<float>()) return "float32";
  if (type == nb::dtype<int>()) return "int32";
  return type == nb::dtype<bool>() ? "bool" : "uint8";
}

/// Binds a method of `Batch` as a method of `PyBatch`, which runs under the batch's lock and without the GIL.
template <class... Arguments>
auto bind_locked(auto method) {
  return [method](PyBatch& self, Arguments... arguments) {
    self.batch.use([&](Batch& batch) { (batch.*method)(arguments...); });
  };
}

/// Binds a method that returns an array. It only reads addresses, and so needs no lock.
template <class T, class... Arguments>
auto bind_view(Array<T> (Batch::*method)(Arguments...) const) {
  return [method](const PyBatch& self, Arguments... arguments) {
    return PyArray{nb::find(self), (*self.batch.*method)(arguments...)};
  };
}

PyArray observations(const PyBatch& self, int group, bool is_final) {
  const Batch& batch = *self.batch;
  const ObservationType type = batch.spec().groups.at(group).observation_type;
  if (type == ObservationType::kFloat)
    return {nb::find(self), is_final ? batch.final_observations(group) : batch.observations(group)};
  return {nb::find(self),
          is_final ? batch.final_observations<std::uint8_t>(group) : batch.observations<std::uint8_t>(group),
          type == ObservationType::kBit};
}

template <class T>
void set_actions(PyBatch& self, int group, const HostArray<const T>& values) {
  self.batch.use([&](Batch& batch) { batch.set_actions(group, span_of(values)); });
}

template <class T>
PyArray state(PyBatch& self, const std::string& name) {
  return {nb::find(self), self.batch.use([&](Batch& batch) { return batch.state<T>(name); })};
}

template <class T>
void set_state(PyBatch& self, const std::string& name, const HostArray<const T>& values) {
  self.batch.use([&](Batch& batch) { batch.set_state(name, span_of(values)); });
}

/// Returns whether the array is one that the batch can take without leaving its device.
bool restore_state(PyBatch& self, const std::string& name, const PyArray& values) {
  const auto restore = [&]<class T>(const Array<T>* array) {
    if (array != nullptr) self.batch.use([&](Batch& batch) { batch.set_state(name, *array); });
    return array != nullptr;
  };
  return restore(std::get_if<Array<float>>(&values.values)) || restore(std::get_if<Array<int>>(&values.values));
}

}  // namespace

void bind_batch(nb::module_& module) {
  nb::class_<PyArray>(module, "Array")
      .def("shape", &shape_of)
      .def("dtype", &dtype_name)
      .def("exporter", &exporter)
      .def("to_host", &to_host);
  nb::class_<PyBatch>(module, "Batch")
      .def_static(
          "create",
          [](const Config& config, bool auto_reset, std::uintptr_t stream, nb::object stream_owner) {
            const BatchOptions options{auto_reset, reinterpret_cast<void*>(stream)};
            return new PyBatch{std::move(stream_owner), Guarded(without_gil([&] { return Batch(config, options); }))};
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("spec", [](const PyBatch& self) { return record(self.batch->spec()); })
      .def("size", [](const PyBatch& self) { return self.batch->size(); })
      .def("device", [](const PyBatch& self) { return self.batch->device(); })
      .def("reset", bind_locked<>(nb::overload_cast<>(&Batch::reset)))
      .def("reset_where",
           [](PyBatch& self, const HostArray<const std::uint8_t>& mask) {
             self.batch.use([&](Batch& batch) { batch.reset(span_of(mask)); });
           })
      .def("reset_masked", [](PyBatch& self) { self.batch.use([](Batch& batch) { batch.reset(batch.reset_mask()); }); })
      .def("reseed", bind_locked<std::uint64_t>(&Batch::reseed))
      .def("set_discrete_actions", &set_actions<int>)
      .def("set_continuous_actions", &set_actions<float>)
      .def("sample_actions", bind_locked<>(&Batch::sample_actions))
      .def("step", bind_locked<>(&Batch::step))
      .def("wait", bind_locked<>(&Batch::wait))
      .def("hand_over",
           [](PyBatch& self, std::uintptr_t stream) {
             self.batch.use([&](Batch& batch) { batch.hand_over(reinterpret_cast<void*>(stream)); });
           })
      .def("reset_mask", bind_view(&Batch::reset_mask))
      .def("discrete_actions", bind_view(&Batch::discrete_actions))
      .def("continuous_actions", bind_view(&Batch::continuous_actions))
      .def("observations", &observations)
      .def("shaped_rewards", bind_view(&Batch::shaped_rewards))
      .def("deciding", bind_view(&Batch::deciding))
      .def("rewards", bind_view(&Batch::rewards))
      .def("endings", bind_view(&Batch::endings))
      .def("active", bind_view(&Batch::active))
      .def("action_masks", bind_view(&Batch::action_masks))
      .def("terminated", bind_view(&Batch::terminated))
      .def("truncated", bind_view(&Batch::truncated))
      .def("metric", bind_view(&Batch::metric))
      .def("global_state", bind_view(&Batch::global_state))
      .def("final_global_state", bind_view(&Batch::final_global_state))
      .def("integer_state", &state<int>)
      .def("real_state", &state<float>)
      .def("set_integer_state", &set_state<int>)
      .def("set_real_state", &set_state<float>)
      .def("restore_state", &restore_state);
}

}  // namespace shoal::python
