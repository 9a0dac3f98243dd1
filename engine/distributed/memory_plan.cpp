#include "distributed/memory_plan.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <cmath>

#include "cpu/parallel.h"
#include "cuda/cuda_backend.h"
#include "devices/host.h"

namespace shoal::distributed {
namespace {

constexpr double kSundryBytes = 8 << 20;  // logs, the report and the like

std::string format_bytes(double bytes) {
  return bytes >= 10e9 ? fmt::format("{:.1f} GB", bytes / 1e9) : fmt::format("{:.0f} MB", std::ceil(bytes / 1e6));
}

}  // namespace

Room find_room(int ordinal, const Sharers& sharers) {
  const int runs = std::max(sharers.runs, 1);
  if (ordinal >= 0) return {static_cast<double>(kernels::cuda::free_memory(ordinal)) / sharers.ranks / runs};
  const Room physical{devices::available_host_memory() / sharers.ranks / runs};
  const std::optional<double> left = devices::address_space_left();  // each rank has its own
  if (!left) return physical;
  // Twice, since glibc keeps the stacks of threads that have ended.
  const double threads = sharers.runs > 0 ? 2 * sharers.threads * devices::thread_stack_bytes() : 0;
  const Room limited{std::max(*left / runs - threads - kSundryBytes, 0.0), /*is_ulimit=*/true};
  return limited.bytes < physical.bytes ? limited : physical;
}

void reserve_threads(int threads) {
  const std::optional<double> left = devices::address_space_left();
  if (!left) return;
  const double stacks = (threads - 1) * devices::thread_stack_bytes();
  if (stacks > *left) {
    throw ConfigError(
        fmt::format("{} threads need {} for their stacks, where `ulimit -v` or `-d` leaves {}; lower threads", threads,
                    format_bytes(stacks), format_bytes(*left)));
  }
  kernels::cpu::with_threads(threads, [] {});
}

int largest_that_fits(int least, int most, const std::function<bool(int)>& fits) {
  if (fits(most)) return most;
  if (!fits(least)) return 0;
  while (most - least > 1) {
    const int middle = least + (most - least) / 2;
    (fits(middle) ? least : most) = middle;
  }
  return least;
}

std::vector<double> Fit::to_numbers() const {
  return {1.0 * envs, 1.0 * ordinal, needed, graphs, room.bytes, room.is_ulimit ? 1.0 : 0.0};
}

Fit Fit::from_numbers(std::span<const double> numbers) {
  return {.envs = static_cast<int>(numbers[0]),
          .ordinal = static_cast<int>(numbers[1]),
          .needed = numbers[2],
          .graphs = numbers[3],
          .room = {numbers[4], numbers[5] != 0}};
}

std::string Fit::describe_shortage(const std::string& owner, bool is_shared) const {
  std::string text =
      fmt::format("needs {} of memory on {}{}, where {} is free", format_bytes(needed),
                  ordinal < 0 ? "the CPU" : fmt::format("cuda:{}", ordinal), owner, format_bytes(room.bytes));
  if (room.is_ulimit) text += " under `ulimit -v` or `-d`";
  if (is_shared) text += " for each process or run";
  if (graphs > needed / 10)
    text += fmt::format(" (CUDA graphs take about {}, which cuda_graphs=false saves)", format_bytes(graphs));
  return text;
}

}  // namespace shoal::distributed
