#include <fmt/ranges.h>

#include "commands.h"
#include "output.h"

namespace shoal::cli {
namespace {

using Outcome = Placement::Outcome;

const char* name_of(Outcome outcome) {
  return outcome == Outcome::kGpu ? "gpu" : outcome == Outcome::kCpu ? "cpu" : "error";
}

std::string capability_of(const Gpu& gpu) {
  return fmt::format("{}.{}", gpu.compute_capability / 10, gpu.compute_capability % 10);
}

std::string list(const std::vector<int>& ordinals) {
  return ordinals.empty() ? "no GPU" : fmt::format("cuda:{}", fmt::join(ordinals, ","));
}

Json to_json(const Placement& placement) {
  Json json{{"outcome", name_of(placement.outcome)},
            {"message", placement.message},
            {"notes", placement.notes},
            {"reported", Json::array()},
            {"visible", placement.visible_devices.size()},
            {"visible_devices", placement.visible_devices},
            {"devices", placement.devices},
            {"launcher", placement.launcher.empty() ? Json() : Json(placement.launcher)},
            {"rank", placement.rank},
            {"world_size", placement.world_size},
            {"local_rank", placement.local_rank},
            {"threads", placement.threads}};
  for (const Gpu& gpu : placement.reported) {
    json["reported"].push_back({{"ordinal", gpu.ordinal},
                                {"name", gpu.name},
                                {"uuid", gpu.uuid},
                                {"memory_bytes", gpu.memory_bytes},
                                {"compute_capability", gpu.compute_capability},
                                {"left_out", gpu.left_out}});
  }
  return json;
}

std::string to_text(const Placement& placement) {
  const char* mask = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::size_t count = placement.reported.size();
  std::string text =
      fmt::format("CUDA reports        {} GPU{}{}\n", count, count == 1 ? "" : "s",
                  mask != nullptr && count > 0 ? fmt::format(", renumbered from CUDA_VISIBLE_DEVICES={}", mask) : "");
  for (const Gpu& gpu : placement.reported) {
    text += fmt::format("  cuda:{}  {}, {:.1f} GB, compute capability {}{}\n", gpu.ordinal, gpu.name,
                        static_cast<double>(gpu.memory_bytes) / 1e9, capability_of(gpu),
                        gpu.left_out.empty() ? "" : ": " + gpu.left_out);
  }
  text += fmt::format("This job may use    {}\nThis process takes  {}\n", list(placement.visible_devices),
                      list(placement.devices));
  text += placement.launcher.empty()
              ? "Launcher            none\n"
              : fmt::format("Launcher            {}: rank {} of {}, local rank {}\n", placement.launcher,
                            placement.rank, placement.world_size, placement.local_rank);
  text += fmt::format("CPU threads         {}\nOutcome             {}: {}\n", placement.threads,
                      name_of(placement.outcome), placement.message);
  for (const std::string& note : placement.notes) text += fmt::format("Note                {}\n", note);
  return text;
}

}  // namespace

int run_devices(const Arguments& arguments) {
  const Placement result = placement(arguments.configure_optional());
  arguments.json ? print_json(to_json(result)) : print("{}", to_text(result));
  return result.outcome == Outcome::kBadRequest ? kMistake : result.outcome == Outcome::kUnavailable ? kFailure : 0;
}

}  // namespace shoal::cli
