// Work for a GPU, written down before it becomes a graph. Several sets of weights then need no kernels of their own:
// where their scripts differ only in arguments, each launch serves all of them, with a blockIdx.z for each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace shoal::kernels::cuda {

/// What is queued by one call to CUDA, cuBLAS or NCCL.
struct Command {
  struct Table {
    const std::byte* first;      // the first copy's arguments, on the host
    const std::byte* on_device;  // those of all copies; null for a lone one, unless it `needs_table` and is in a graph
    int copies;
  };

  template <class T>
  static std::vector<std::byte> bytes_of(const T& arguments) {
    static_assert(alignof(T) <= alignof(std::max_align_t));
    const auto bytes = std::as_bytes(std::span(&arguments, 1));
    return {bytes.begin(), bytes.end()};
  }

  std::function<void(const Table&)> issue;
  /// All but the arguments. Commands with the same signature share a launch, unless it is empty.
  std::vector<std::int64_t> signature = {};
  std::vector<std::byte> arguments = {};
  int columns = 1;  // equal parts of `arguments`; a table is [column][copy]
  bool needs_table = false;
  int fork = 0, branch = 0;  // where it stands in a `side_by_side`; see CudaQueue
  /// Where this command alternates with another, it is given that whole run, and may return one command for it.
  std::function<std::optional<Command>(std::span<const Command* const>)> fuse_alternating = {};
};

/// [node][copy].
using Script = std::vector<std::vector<Command>>;

/// Applies `Command::fuse_alternating` wherever two lone commands repeat.
Script fuse_alternating(Script script);

/// Scripts that share their launches.
struct MergedScript {
  Script script;
  std::vector<int> sources;
};

/// Merges those scripts whose commands all have the same signatures. Their work must be independent.
std::vector<MergedScript> merge(std::vector<Script> scripts);

/// The arguments of a node's copies, as `Command::Table` lays them out.
std::vector<std::byte> table_of(std::span<const Command> copies);

}  // namespace shoal::kernels::cuda
