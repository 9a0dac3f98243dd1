#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <shoal/shoal.h>

#include <random>

#include "kernels/device/backend.h"

namespace shoal::test {

/// Relative to the repository, or to SHOAL_SOURCE_DIR where that is set.
std::filesystem::path source_file(const std::string& path);

std::string read_bytes(const std::filesystem::path& file);

/// Skips the running test where there is no GPU, or fails it if SHOAL_REQUIRE_GPU is set. Call it from `SetUp`.
void require_gpu();

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// Runs once for each of "cpu" and "cuda". Kernel tests may add "cpu_bf16" and "cuda_fp32".
class OnDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  static bool on_gpu() { return GetParam().starts_with("cuda"); }
  static Config configure(const std::string& yaml);
  static std::unique_ptr<kernels::Queue> open_queue();
};

class WithGpu : public testing::Test {
 protected:
  void SetUp() override { require_gpu(); }
};

#define SHOAL_TEST_ON(Suite, ...) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(__VA_ARGS__), [](const auto& each) { return each.param; })

/// Matches a callable that throws `Error` with all the parts in its message.
template <class Error = ConfigError, class... Parts>
auto refuses(const Parts&... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(std::string(parts))...));
}

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  float real(float low, float high) { return std::uniform_real_distribution(low, high)(engine_); }
  int below(int count) { return std::uniform_int_distribution(0, count - 1)(engine_); }
  std::vector<float> reals(std::size_t count, float low, float high) {
    std::vector<float> values(count);
    for (float& value : values) value = real(low, high);
    return values;
  }
  std::mt19937& engine() { return engine_; }

 private:
  std::mt19937 engine_;
};

/// |actual - expected| / |expected|, in the Euclidean norm over a range of indices.
template <class A, class B>
double relative_error(const A& actual, const B& expected, kernels::IndexRange range) {
  double gap = 0;
  double size = 1e-60;
  for (int i = range.begin; i < range.end; ++i) {
    gap += std::pow(static_cast<double>(actual[i]) - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(gap / size);
}

}  // namespace shoal::test
