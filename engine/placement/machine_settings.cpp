#include "engine/placement/machine_settings.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <algorithm>
#include <map>

#include "engine/base/scalars.h"
#include "engine/base/wording.h"

namespace shoal::engine {
namespace {

[[noreturn]] void refuse(const std::string& text, const std::string& reason) {
  throw ConfigError(fmt::format("cannot be {}{}; use auto, cpu, cuda or cuda:N[,M...]", quote(text), reason));
}

void refuse_other_vendor(const std::string& text, const std::string& name) {
  static const std::map<std::string, std::string> vendors{
      {"rocm", "AMD"},  {"hip", "AMD"},    {"xpu", "Intel"},  {"oneapi", "Intel"}, {"hpu", "Intel"},
      {"mps", "Apple"}, {"tpu", "Google"}, {"npu", "Huawei"}, {"maca", "MetaX"},   {"neuron_cores", "Amazon"}};
  const auto found = vendors.find(name);
  if (found != vendors.end())
    refuse(text, fmt::format(", which is {}'s: shoal runs on NVIDIA GPUs and on CPUs", found->second));
}

}  // namespace

MachineSettings read_machine_settings(Section& root) {
  MachineSettings settings;
  settings.device = root.text(Key("device", "Where to compute; `--device` sets it too.", Key::kLocal)
                                  .taking("`auto`, `cpu`, `cuda`, `cuda:N[,M…]`"),
                              "auto");
  settings.threads = root.integer_or_auto({"threads", "The CPU threads to use.", Key::kLocal}, {1, 1024});
  settings.pin_threads = root.flag({"pin_threads", "Whether each thread is kept on one CPU.", Key::kLocal}, false);
  settings.cpu_bf16 = settings.cuda.bf16 = root.choice({"precision",
                                                        "The precision of [matrix products](networks.md#precision), "
                                                        "where the device has it. Sums and weights are always fp32.",
                                                        Key::kNoted},
                                                       0, {"bf16", "fp32"}) == 0;
  settings.cuda.graphs =
      root.flag({"cuda_graphs", "Whether each iteration is replayed as one CUDA graph.", Key::kLocal}, true);
  root.section({"distributed", "", Key::kLocal}, [&](Section& keys) {
    const Key transport{"transport",
                        "How ranks talk: `mpi` also does the sums, `nccl` never starts MPI, and `none` runs alone.",
                        Key::kLocal};
    settings.transport =
        static_cast<MachineSettings::Transport>(keys.choice(transport, 0, {"auto", "mpi", "nccl", "none"}));
    const Key timeout{"timeout_seconds", "How long another rank may give no sign of progress before the job ends.",
                      Key::kLocal};
    settings.timeout = std::chrono::duration<double>(keys.real(timeout, 120, {0.1f, 1e6f}));
  });
  return settings;
}

const std::vector<std::string>& local_keys() {
  static const std::vector<std::string> keys = [] {
    const Value all = Section::read(nullptr, "", [](Section& root) { read_machine_settings(root); });
    std::vector<std::string> local;
    for (const Value& item : all.items) {
      if (item.declaration->change == Key::kLocal) local.push_back(item.key);
    }
    return local;
  }();
  return keys;
}

MachineSettings read_machine_settings(const Value& config) {
  Value local = Value::map();
  for (const std::string& key : local_keys()) {
    if (const Value* value = config.find(key)) local.put(key, *value);
  }
  MachineSettings settings;
  Section::read(&local, "", [&](Section& root) { settings = read_machine_settings(root); });
  return settings;
}

Request parse_request(const std::string& text) {
  std::string word = lower_case(text);
  std::erase(word, ' ');
  if (word == "auto") return {Request::Kind::kAuto};
  if (word == "cpu") return {Request::Kind::kCpu};
  const std::string name = word.substr(0, word.find(':'));
  refuse_other_vendor(text, name);
  if (name != "cuda" && name != "gpu") refuse(text, "");

  Request request{Request::Kind::kCuda};
  if (name == word) return request;
  for (const std::string& entry : split_list(word.substr(name.size() + 1))) {
    const std::optional<int> ordinal = parse_count(entry);
    if (!ordinal) refuse(text, "");
    if (std::ranges::count(request.ordinals, *ordinal) > 0) refuse(text, ", which lists a GPU twice");
    request.ordinals.push_back(*ordinal);
  }
  return request;
}

}  // namespace shoal::engine
