#pragma once

#include <cstdint>
#include <vector>

#include "engine/base/files.h"

namespace shoal::engine {

/// Scalars for TensorBoard. Each start of a run writes a new file, which a TensorBoard that is open picks up.
class EventFile {
 public:
  using Scalars = std::vector<std::pair<std::string, double>>;

  /// Starts a new file for the events after `step`.
  EventFile(const Folder& folder, std::int64_t step);

  /// Removes the events after `step` from the folder's files; all events if `step` is 0.
  static void discard_after(const Folder& folder, std::int64_t step);
  /// The name of the folder's first file, which sorts by the time that its run began; or empty.
  static std::string first_in(const std::filesystem::path& folder);

  void add(std::int64_t step, const Scalars& scalars);

 private:
  void add_event(std::int64_t step, const std::string& content);

  OutputFile file_;
};

}  // namespace shoal::engine
