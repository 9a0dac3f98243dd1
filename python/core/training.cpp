#include <memory>

#include "bindings.h"
#include "interruptible_task.h"

namespace shoal::python {
namespace {

namespace fs = std::filesystem;

/// A trainer that Python owns, or one that `train` lends to a callback.
class TrainerHandle {
 public:
  explicit TrainerHandle(const Config& config) : own_(std::make_unique<Trainer>(config)), readable_(own_.get()) {}
  explicit TrainerHandle(const Trainer* lent) : readable_(lent) {}

  const Trainer& read() const {
    if (readable_ != nullptr) return *readable_;
    throw std::runtime_error("the trainer was lent to a callback that has returned; keep its policy() instead");
  }

  Metrics iterate() {
    if (own_) return own_->iterate();
    throw std::runtime_error("train iterates this trainer; for a loop of your own, make a shoal.Trainer");
  }

  void give_back() { readable_ = nullptr; }

 private:
  std::unique_ptr<Trainer> own_;
  const Trainer* readable_;
};

using PyTrainer = Guarded<TrainerHandle>;

/// Lends a trainer to Python for a scope. Python may keep the object, but using it afterwards raises an error.
class Loan {
 public:
  explicit Loan(const Trainer& trainer)
      : handle_(new PyTrainer(TrainerHandle(&trainer))), object_(nb::cast(handle_, nb::rv_policy::take_ownership)) {}
  Loan(const Loan&) = delete;
  ~Loan() {
    handle_->use([](TrainerHandle& handle) { handle.give_back(); });
  }

  nb::handle object() const { return object_; }

 private:
  PyTrainer* handle_;
  nb::object object_;
};

/// Binds a const method of `Trainer` as a method of `PyTrainer`.
template <class Result, class... Arguments>
auto bind_const(Result (Trainer::*method)(Arguments...) const) {
  return [method](PyTrainer& self, Arguments... arguments) {
    return self.use([&](const TrainerHandle& handle) { return (handle.read().*method)(arguments...); });
  };
}

void bind_trainer(nb::module_& module) {
  nb::class_<PyTrainer>(module, "Trainer")
      .def_static(
          "create",
          [](const Config& config) { return new PyTrainer(without_gil([&] { return TrainerHandle(config); })); })
      .def("iterate", [](PyTrainer& self) { return record(self.use(std::mem_fn(&TrainerHandle::iterate))); })
      .def("iteration", bind_const(&Trainer::iteration))
      .def("iterations", bind_const(&Trainer::iterations))
      .def("description", bind_const(&Trainer::description))
      .def("save", bind_const(&Trainer::save))
      .def("policy", [](PyTrainer& self, const std::string& name) {
        return new PyPolicy(bind_const(&Trainer::policy)(self, name));
      });
}

nb::list train_runs(const Config& config, const fs::path& folder, RunOptions::IfTaken if_taken,
                    const std::optional<nb::callable>& on_iteration) {
  InterruptibleTask task;
  RunOptions options{.folder = folder, .if_taken = if_taken, .stop = task.stop()};
  if (on_iteration) {
    options.on_iteration = [&](const Run& run, const Trainer& trainer) {
      bool goes_on = true;
      task.call_back([&] { goes_on = nb::cast<bool>((*on_iteration)(record(run), Loan(trainer).object())); });
      return goes_on;
    };
  }
  std::vector<Run> runs;
  task.run([&] { runs = train(config, options); });
  nb::list records;
  for (const Run& run : runs) records.append(record(run));
  return records;
}

}  // namespace

void bind_training(nb::module_& module) {
  bind_trainer(module);
  nb::enum_<RunOptions::IfTaken>(module, "IfTaken")
      .value("REFUSE", RunOptions::IfTaken::kRefuse)
      .value("OVERWRITE", RunOptions::IfTaken::kOverwrite)
      .value("RENUMBER", RunOptions::IfTaken::kRenumber)
      .value("RESUME", RunOptions::IfTaken::kResume);
  module.def("train", &train_runs, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace shoal::python
