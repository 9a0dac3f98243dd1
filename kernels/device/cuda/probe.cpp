#include <cuda_runtime.h>
#include <fmt/format.h>

#include "kernels/device/cuda/gpus.h"
#include "kernels/device/cuda/status.h"

namespace shoal::kernels::cuda {
namespace {

/// As nvidia-smi prints it.
std::string format_uuid(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    const bool starts_part = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
    text += fmt::format("{}{:02x}", starts_part ? "-" : "", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

Report report_gpus() {
  using Status = Report::Status;
  Report report{.status = Status::kOk, .runtime_version = CUDART_VERSION, .architectures = SHOAL_CUDA_ARCHITECTURES};
  check_quietly(cudaDriverGetVersion(&report.driver_version));
  int count = 0;  // a failed call leaves it unwritten
  cudaError_t status = cudaGetDeviceCount(&count);
  for (int ordinal = 0; ordinal < count && status == cudaSuccess; ++ordinal) {
    cudaDeviceProp gpu{};
    status = cudaGetDeviceProperties(&gpu, ordinal);
    report.gpus.push_back({gpu.name, format_uuid(gpu.uuid), gpu.totalGlobalMem, 10 * gpu.major + gpu.minor,
                           gpu.multiProcessorCount,
                           std::int64_t{gpu.pciDomainID} << 16 | gpu.pciBusID << 8 | gpu.pciDeviceID});
  }
  if (status == cudaSuccess && count > 0) return report;

  check_quietly(status);
  report.gpus.clear();
  report.error = fmt::format("{} ({})", cudaGetErrorString(status), cudaGetErrorName(status));
  if (status == cudaSuccess || status == cudaErrorNoDevice) {
    report.status = Status::kNoGpu;
  } else if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    // CUDA blames the driver's version even where there is no driver.
    report.status = report.driver_version == 0 ? Status::kNoDriver : Status::kOldDriver;
  } else {
    report.status = Status::kFailed;
  }
  return report;
}

std::size_t free_bytes(int ordinal) {
  const DeviceScope scope(ordinal);
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "measure the free memory");
  return free;
}

[[maybe_unused]] const bool kIsOffered = offer(Probe{report_gpus, free_bytes});

}  // namespace
}  // namespace shoal::kernels::cuda
