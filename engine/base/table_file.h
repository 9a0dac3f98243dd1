#pragma once

#include <filesystem>
#include <vector>

namespace shoal::engine {

struct NumberTable {
  std::vector<float> values;  // [row][column]
  int rows = 0;
  int columns = 0;
};

/// Reads up to 512 MB, of finite numbers.
///  - Text: a line for each row, with commas, semicolons or white space between the numbers, which may be quoted. Empty
///    rows, and empty columns on either side, are skipped; any other empty cell is refused. # starts a comment, except
///    in a spreadsheet's error value such as #N/A, which is refused.
///  - NumPy's .npy, little-endian: the last axis gives the columns.
NumberTable read_table_file(const std::filesystem::path& file);

}  // namespace shoal::engine
