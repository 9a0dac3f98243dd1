#include "run/checkpoints.h"

#include <fmt/format.h>

#include <charconv>

#include "config/portable_keys.h"
#include "run/checkpoint_file.h"

namespace shoal::run {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSuffix = ".safetensors";

std::string file_name(std::int64_t iteration, int rank) {
  return fmt::format("{:010}{}{}", iteration, rank > 0 ? fmt::format(".rank-{}", rank) : "", kSuffix);
}

/// 0 for any name but a checkpoint's, so that a user's own copies are left alone.
std::int64_t iteration_of(std::string_view name) {
  const auto number_at = [&](std::size_t position) {
    int number = 0;
    std::from_chars(name.data() + position, name.data() + name.size(), number);
    return number;
  };
  const int iteration = number_at(0);
  const std::size_t dash = name.find('-');
  return name == file_name(iteration, dash != std::string_view::npos ? number_at(dash + 1) : 0) ? iteration : 0;
}

}  // namespace

Checkpoints::Files Checkpoints::all_files() const {
  if (!fs::exists(folder_)) return {};
  Files files{fs::directory_iterator(folder_), fs::directory_iterator()};
  std::ranges::sort(files, std::greater());  // rank 0's first
  return files;
}

std::map<std::int64_t, Checkpoints::Files, std::greater<>> Checkpoints::list() const {
  std::map<std::int64_t, Files, std::greater<>> saved;
  for (const fs::path& file : all_files()) {
    if (const std::int64_t iteration = iteration_of(file.filename().string()); iteration > 0)
      saved[iteration].push_back(file);
  }
  return saved;
}

void Checkpoints::write(learn::Training& training) const {
  create_folder(folder_);
  write_checkpoint(folder_ / file_name(training.iteration(), training.job().rank()),
                   {training.iteration(), config::portable_keys(training.settings().resolved), training.own_envs()},
                   training.inventories());
}

void Checkpoints::keep_latest(int count) const {
  for (const auto& saved : list()) {
    if (count-- > 0) continue;
    for (const fs::path& file : saved.second) remove_file(file);
  }
}

void Checkpoints::discard_after(std::int64_t iteration) const {
  for (const fs::path& file : all_files()) {
    const bool is_partial = file.extension() == kPartialSuffix;
    if (iteration_of((is_partial ? file.stem() : file.filename()).string()) > (is_partial ? 0 : iteration))
      remove_file(file);
  }
}

}  // namespace shoal::run
