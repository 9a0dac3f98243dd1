#include "support/fixtures.h"

#include <cstdlib>

#include "engine/base/files.h"
#include "kernels/device/cpu/cpu_queue.h"
#include "kernels/device/cuda/gpus.h"

namespace shoal::test {

std::filesystem::path source_file(const std::string& path) {
  const char* root = std::getenv("SHOAL_SOURCE_DIR");
  return std::filesystem::path(root != nullptr ? root : SHOAL_SOURCE_DIR) / path;
}

std::string read_bytes(const std::filesystem::path& file) { return engine::read_file(file, 1 << 30); }

void require_gpu() {
  if (!kernels::cuda::probe().gpus.empty()) return;
  ASSERT_EQ(std::getenv("SHOAL_REQUIRE_GPU"), nullptr) << "no GPU was found";
  GTEST_SKIP() << "no GPU";
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "shoal-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void OnDevice::SetUp() {
  if (on_gpu()) require_gpu();
  if (GetParam() == "cpu_bf16" && !kernels::cpu::has_quick_bf16()) GTEST_SKIP() << "this processor has no quick bf16";
}

Config OnDevice::configure(const std::string& yaml) {
  return Config::parse(yaml).set("device", on_gpu() ? "cuda:0" : "cpu").set("threads", 2);
}

std::unique_ptr<kernels::Queue> OnDevice::open_queue() {
  return on_gpu() ? kernels::cuda::open_queue(0, {.bf16 = GetParam() != "cuda_fp32"})
                  : std::make_unique<kernels::cpu::CpuQueue>(2, GetParam() == "cpu_bf16");
}

}  // namespace shoal::test
