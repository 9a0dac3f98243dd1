#pragma once

#include <cstdint>
#include <vector>

#include "run/files.h"

namespace shoal::run {

/// Scalars for TensorBoard. Each start of a run writes a new file, which a TensorBoard that is open picks up.
class EventFile {
 public:
  using Scalars = std::vector<std::pair<std::string, double>>;

  /// Goes on after `step`.
  EventFile(const Folder& folder, std::int64_t step);

  /// Takes what lies beyond `step` out of the folder's files, and all of it where that is 0.
  static void discard_after(const Folder& folder, std::int64_t step);
  /// The name of the folder's first file, which sorts by the time that its run began; or empty.
  static std::string first_in(const std::filesystem::path& folder);

  void add(std::int64_t step, const Scalars& scalars);

 private:
  void add_event(std::int64_t step, const std::string& content);

  OutputFile file_;
};

}  // namespace shoal::run
