#include <yaml-cpp/yaml.h>

#include <system_error>

#include "bindings.h"
#include "interruptible_task.h"

namespace shoal::python {
namespace {

namespace fs = std::filesystem;

void bind_errors(nb::module_& module) {
  nb::exception<ConfigError> config_error(module, "ConfigError", PyExc_ValueError);
  config_error.attr("__module__") = "shoal";
  config_error.attr("__doc__") = "A mistake in a config or a request, whose message names the cause and the cure.";
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::system_error& error) {
      PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.code().value(), error.what()).ptr());
    }
  });
}

/// The files that the `env` section of a resolved config names, by key. Resolving has made every path absolute.
std::map<std::string, fs::path> environment_files(const std::string& resolved) {
  std::map<std::string, fs::path> files;
  const YAML::Node root = YAML::Load(resolved);
  for (const auto& entry : root["env"]) {
    if (entry.second.Scalar().starts_with('/')) files[entry.first.Scalar()] = entry.second.Scalar();
  }
  return files;
}

/// No method changes a config, so threads may share one without the GIL.
void bind_config(nb::module_& module) {
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Config>(module, "Config")
      .def_static("load", &Config::load, Unlocked())
      .def_static("parse", &Config::parse, Unlocked())
      .def_static("from_run", &Config::from_run, Unlocked())
      .def("with_key",
           [](Config config, const std::string& key, const std::string& yaml) { return config.set(key, yaml); })
      .def("with_trusted_plugin", [](Config config) { return config.trust_plugin(); })
      .def("resolved", &Config::resolved, Unlocked())
      .def("environment",
           [](const Config& config) { return record(without_gil([&] { return config.environment(); })); })
      .def("notes", &Config::notes);
  module.def("environment_files", &environment_files);
}

void bind_commands(nb::module_& module) {
  module.def("version", &version);
  module.def("features", &features);
  module.def("environments", [] {
    nb::list specs;
    for (const EnvSpec& spec : environments()) specs.append(record(spec));
    return specs;
  });
  module.def("placement", [](const Config& config) { return record(without_gil([&] { return placement(config); })); });
  module.def("evaluate", [](const Config& config, int episodes, bool greedy) {
    InterruptibleTask task;
    Evaluation evaluation;
    task.run([&] { evaluation = evaluate(config, {episodes, greedy, task.stop()}); });
    return record(evaluation);
  });
  module.def("evaluate_against", [](const Config& config, const Config& baseline, int episodes, bool greedy) {
    InterruptibleTask task;
    PairedEvaluation paired;
    task.run([&] { paired = evaluate_against(config, baseline, {episodes, greedy, task.stop()}); });
    return record(paired);
  });
  module.def("exploit", [](const Config& config, const std::string& policy, const fs::path& folder, int episodes,
                           bool greedy) {
    InterruptibleTask task;
    Exploit result;
    task.run([&] {
      result = exploit(config, policy, {.folder = folder, .stop = task.stop()}, {episodes, greedy, task.stop()});
    });
    return record(result.outcome);
  });
  module.def("write_replay",
             [](const Config& config, const fs::path& file, int episodes, bool greedy,
                const std::vector<std::string>& fields, int size, double speed, bool light, bool status_bar) {
               InterruptibleTask task;
               const ReplayOptions options{episodes, greedy, fields, size, speed, light, status_bar, task.stop()};
               ReplaySummary summary;
               task.run([&] { summary = write_replay(config, file, options); });
               return record(summary);
             });
  module.def("export_onnx", &export_onnx, nb::call_guard<nb::gil_scoped_release>());
  module.def("write_report", [](const std::vector<fs::path>& folders, const fs::path& file, bool trust_plugin,
                                const std::string& metric) {
    without_gil([&] { write_report(folders, file, {trust_plugin, metric}); });
  });
  module.def("compare", [](const std::vector<fs::path>& folders, const std::string& metric) {
    return record(without_gil([&] { return compare(folders, metric); }));
  });
}

}  // namespace
}  // namespace shoal::python

NB_MODULE(_core, module) {
  using namespace shoal::python;
  nb::set_leak_warnings(false);  // other libraries may hold arrays until the process ends
  bind_errors(module);
  bind_config(module);
  bind_commands(module);
  bind_arrays(module);
  bind_batch(module);
  bind_policy(module);
  bind_training(module);
}
