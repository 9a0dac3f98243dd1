#include "devices/open.h"

#include <fmt/format.h>
#include <omp.h>

#include "cpu/cpu_backend.h"

namespace shoal::devices {

OpenDevice open_device(const config::Settings& settings) {
  using Status = kernels::cuda::Report::Status;
  const int threads = settings.threads.value_or(omp_get_num_procs());
  const auto on_cpu = [&](const std::string& reason) -> OpenDevice {
    return {kernels::cpu::make_backend(threads), fmt::format("the CPU with {} threads ({})", threads, reason)};
  };
  if (settings.device.kind == Request::Kind::kCpu) return on_cpu("as asked");
  const kernels::cuda::Report report = kernels::cuda::probe();
  if (report.gpus.empty()) {
    const std::string reason =
        report.status == Status::kNotBuilt ? "shoal was built without CUDA" : "CUDA finds no GPU";
    if (settings.device.kind == Request::Kind::kAuto) return on_cpu(reason);
    throw std::runtime_error(reason + "; use --device cpu");
  }
  const int ordinal = settings.device.ordinals.empty() ? 0 : settings.device.ordinals.front();
  if (ordinal >= std::ssize(report.gpus)) {
    throw ConfigError(fmt::format("there is no cuda:{}: CUDA reports {} GPUs", ordinal, report.gpus.size()));
  }
  return {kernels::cuda::make_backend(ordinal, settings.cuda),
          fmt::format("cuda:{} ({})", ordinal, report.gpus[ordinal].name)};
}

}  // namespace shoal::devices
