// Reads JSON Lines of any length with bounded work.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace shoal::engine {

/// The numbers of one line, in order, by their dotted paths.
struct LogLine {
  std::optional<double> find(std::string_view path) const;

  std::vector<std::pair<std::string, double>> numbers;
};

struct LogCoverage {
  bool is_sampled = false;
  int damaged_lines = 0;  // not counting an unfinished last one
};

/// Cuts a file into `parts` of equal length, and gives `visit` the lines of each part that has any. Of a file larger
/// than `most_bytes` it reads an equal share of each part, and always the first line and the last.
LogCoverage read_log(const std::filesystem::path& file, int parts, std::int64_t most_bytes,
                     const std::function<void(const std::vector<LogLine>&)>& visit);

}  // namespace shoal::engine
