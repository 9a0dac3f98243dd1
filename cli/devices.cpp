#include <fmt/ranges.h>

#include "commands.h"
#include "output.h"

namespace shoal::cli {
namespace {

using Outcome = Placement::Outcome;

const char* name_of(Outcome outcome) {
  return outcome == Outcome::kGpu ? "gpu" : outcome == Outcome::kCpu ? "cpu" : "error";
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

void print_placement(const Placement& placement) {
  const char* mask = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::size_t count = placement.reported.size();
  print("CUDA reports        {} GPU{}{}\n", count, count == 1 ? "" : "s",
        mask != nullptr && count > 0 ? fmt::format(", renumbered from CUDA_VISIBLE_DEVICES={}", mask) : "");
  for (const Gpu& gpu : placement.reported) {
    print("  cuda:{}  {}, {:.1f} GB, compute capability {}.{}{}\n", gpu.ordinal, gpu.name,
          static_cast<double>(gpu.memory_bytes) / 1e9, gpu.compute_capability / 10, gpu.compute_capability % 10,
          gpu.left_out.empty() ? "" : ": " + gpu.left_out);
  }
  const std::string launch = fmt::format("{}: rank {} of {}, local rank {}", placement.launcher, placement.rank,
                                         placement.world_size, placement.local_rank);
  print("This job may use    {}\n", list(placement.visible_devices));
  print("This process takes  {}\n", list(placement.devices));
  print("Launcher            {}\n", placement.launcher.empty() ? "none" : launch);
  print("CPU threads         {}\n", placement.threads);
  print("Outcome             {}: {}\n", name_of(placement.outcome), placement.message);
  for (const std::string& note : placement.notes) print("Note                {}\n", note);
}

}  // namespace

int run_devices(const Arguments& arguments) {
  const Placement result = placement(arguments.configure_optional());
  arguments.json ? print_json(to_json(result)) : print_placement(result);
  return result.outcome == Outcome::kBadRequest ? kMistake : result.outcome == Outcome::kUnavailable ? kFailure : 0;
}

}  // namespace shoal::cli
