#include "array.h"

namespace shoal::python {
namespace {

struct PyBatch {
  nb::object stream_owner;  // first, so that it outlives the batch
  Guarded<Batch> batch;
};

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
    return PyArray{nb::find(self), self.batch.mutex(), (*self.batch.*method)(arguments...)};
  };
}

PyArray observations(const PyBatch& self, int group, bool is_final) {
  const Batch& batch = *self.batch;
  const ObservationType type = batch.spec().groups.at(group).observation_type;
  if (type == ObservationType::kFloat)
    return {nb::find(self), self.batch.mutex(), is_final ? batch.final_observations(group) : batch.observations(group)};
  return {nb::find(self), self.batch.mutex(),
          is_final ? batch.final_observations<std::uint8_t>(group) : batch.observations<std::uint8_t>(group),
          type == ObservationType::kBit};
}

template <class T>
void set_actions(PyBatch& self, int group, const HostArray<const T>& values) {
  self.batch.use([&](Batch& batch) { batch.set_actions(group, span_of(values)); });
}

template <class T>
PyArray state(PyBatch& self, const std::string& name) {
  return {nb::find(self), self.batch.mutex(), self.batch.use([&](Batch& batch) { return batch.state<T>(name); })};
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

nb::bytes render(PyBatch& self, int env, int size) {
  const std::vector<std::uint8_t> channels = self.batch.use([&](Batch& batch) { return batch.render(env, size); });
  return nb::bytes(channels.data(), channels.size());
}

}  // namespace

void bind_batch(nb::module_& module) {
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
      .def("render", &render)
      .def("restore_state", &restore_state);
}

}  // namespace shoal::python
