#include "config/machine_settings.h"

namespace shoal::config {

MachineSettings read_machine_settings(Section& root) {
  MachineSettings settings;
  settings.device = root.text("device", "auto");
  settings.threads = root.integer_or_auto("threads", {1, 1024});
  settings.pin_threads = root.flag("pin_threads", false);
  settings.cuda.bf16 = root.choice("precision", 0, {"bf16", "fp32"}) == 0;
  settings.cuda.graphs = root.flag("cuda_graphs", true);
  root.section("distributed", [&](Section& keys) {
    settings.transport =
        static_cast<MachineSettings::Transport>(keys.choice("transport", 0, {"auto", "mpi", "nccl", "none"}));
    settings.timeout = std::chrono::duration<double>(keys.real("timeout_seconds", 120, {0.1f, 1e6f}));
  });
  return settings;
}

MachineSettings read_machine_settings(const Config& config) {
  Value local = Value::map();
  for (const std::string& key : kLocalKeys) {
    if (const Value* value = tree_of(config).find(key)) local.put(key, *value);
  }
  MachineSettings settings;
  Section::read(&local, "", [&](Section& root) { settings = read_machine_settings(root); });
  return settings;
}

}  // namespace shoal::config
