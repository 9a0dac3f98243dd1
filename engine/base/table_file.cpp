#include "engine/base/table_file.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <algorithm>
#include <array>
#include <boost/token_functions.hpp>
#include <cmath>
#include <limits>
#include <map>
#include <regex>
#include <utility>

#include "engine/base/bytes.h"
#include "engine/base/files.h"
#include "engine/base/scalars.h"
#include "engine/base/wording.h"

namespace shoal::engine {
namespace {

constexpr std::size_t kMaxFileBytes = 512 << 20;
constexpr std::size_t kMaxHeaderBytes = 1 << 16;
constexpr std::string_view kNumpyMagic = "\x93NUMPY";
constexpr auto kEnd = std::string_view::npos;

bool fits(double value) { return std::abs(value) <= std::numeric_limits<float>::max(); }

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

bool holds_any(std::string_view text, std::string_view characters) { return text.find_first_of(characters) != kEnd; }

/// Whether the # at that position belongs to a value that was written in place of a number. Spreadsheets translate
/// these values, so most are known by their shape: capitals that end in ! or ?, or a short abbreviation with a slash.
bool marks_error_value(std::string_view line, std::size_t hash) {
  constexpr std::array kIrregular{"n/a",          "NA",    "NV",   "YOK", "HIÁNYZIK", "NENÍ_K_DISPOZICI",
                                  "GETTING_DATA", "Error", "ERROR"};
  const std::size_t end = line.find_first_of(",;\t \"", hash);
  const std::string_view word = line.substr(0, end).substr(hash + 1);
  if (word.empty()) return false;
  if (std::ranges::count(kIrregular, word) > 0) return true;
  if (word.find_first_not_of('#') == kEnd) {  // A number that is too wide for its column shows as #####.
    return word.size() > 1 && (end == kEnd || line[end] != ' ') && holds_any(line, "0123456789");
  }
  const auto initial = static_cast<unsigned char>(word.front());
  const bool starts_with_letter = (initial >= 'A' && initial <= 'Z') || initial > 127;
  if (starts_with_letter && word.ends_with('!')) return true;
  if (!starts_with_letter || holds_any(word, "abcdefghijklmnopqrstuvwxyz")) return false;
  return word.ends_with('?') || (word.size() <= 6 && holds_any(word, "/")) ||
         line.substr(0, hash).ends_with("1.");  // Programs on Windows print infinity as 1.#INF.
}

std::string_view without_comment(std::string_view line) {
  const std::size_t hash = line.find('#');
  if (hash == kEnd || marks_error_value(line, hash)) return line;
  line = line.substr(0, hash);
  const bool is_quoted = line.ends_with('"') && std::ranges::count(line, '"') % 2 == 1;
  return line.substr(0, is_quoted ? hash - 1 : hash);
}

/// A file keeps to one separator, so that a decimal comma is never taken for one.
std::string separators_of(std::string_view first_row) {
  if (holds_any(first_row, ";")) return ";";
  return holds_any(first_row, ",") && !holds_any(first_row, "\t") ? "," : "\t ";
}

/// Boost drops a quote wherever it stands, which would turn "1""2" into 12.
bool has_stray_quote(std::string_view field) {
  const auto quotes = std::ranges::count(field, '"');
  return quotes != (field.starts_with('"') && field.ends_with('"') ? 2 : 0);
}

/// Visits the text of each cell, the empty ones included. Spaces separate cells, but never leave an empty one.
void for_each_cell(std::string_view row, const std::string& separators, const auto& visit) {
  boost::escaped_list_separator<char> read_field(/*escapes=*/"", separators, /*quotes=*/"\"");
  std::string unquoted;
  bool is_blank = true;  // since the last separator that was not a space
  for (auto start = row.begin(), next = start; read_field(next, row.end(), unquoted); start = next) {
    std::string_view field(start, next);
    const char separator = !field.empty() && holds_any(separators, field.substr(field.size() - 1)) ? field.back() : 0;
    field = trim(field.substr(0, field.size() - (separator != 0 ? 1 : 0)));
    const bool ends_cell = separator != ' ';
    if (!field.empty() || (is_blank && ends_cell)) visit(has_stray_quote(field) ? field : trim(unquoted));
    is_blank = ends_cell || (is_blank && field.empty());
  }
}

/// Both count from 1, as an editor and a spreadsheet do.
struct CellAddress {
  int line = 0;
  int column = 0;
};

[[noreturn]] void refuse_cell(CellAddress cell, const std::string& fault) {
  throw ConfigError(fmt::format("the cell on line {}, column {} {}", cell.line, cell.column, fault));
}

[[noreturn]] void refuse_empty_cell(CellAddress cell) { refuse_cell(cell, "is empty; fill it with a number"); }

float number_in(std::string_view text, CellAddress cell) {
  if (const std::optional<double> value = parse_real(text); value && fits(*value)) return static_cast<float>(*value);
  std::string advice = cell.column == 1 ? "correct it, or start a heading with #" : "correct it";
  if (holds_any(text, ",")) advice = kNoCommas;
  if (holds_any(text, "\"")) advice = "quotes must enclose a whole cell";
  if (holds_any(text, "#")) advice = "replace this error value, or put a space after the # of a comment";
  refuse_cell(cell, fmt::format("holds {}, which is not a finite number; {}", quote(text), advice));
}

/// Gathers numbers that fill a rectangle. Empty rows, and empty columns to its left and right, are not part of it.
class TableBuilder {
 public:
  void add_line(std::string_view text, int line) {
    if (table_.rows == 0 && is_heading(text)) return;
    std::string_view row = stands_for_a_row(text) ? text : without_comment(text);
    const std::string_view content = trim(row);
    if (content.empty()) return;
    if (content == R"("")") refuse_empty_cell({line, 1});
    if (separators_.empty()) separators_ = separators_of(content);
    // Where only spaces separate the numbers, a tab at either end is indentation.
    if (holds_any(content, " ") && !holds_any(content, "\t")) row = content;
    if (holds_any(content, "\t") && holds_any(content, " ") &&
        std::regex_search(content.begin(), content.end(), grouped_digits_))
      throw ConfigError(fmt::format(
          "line {} has a space that may group digits or separate numbers; write 1000, and separate with tabs alone",
          line));

    Row current{.line = line};
    for_each_cell(row, separators_, [&](std::string_view cell) { add_cell(cell, current); });
    if (current.numbers == 0) return;
    if (table_.rows++ == 0) {
      first_row_ = current;
      table_.columns = current.numbers;
    }
    if (current.numbers != table_.columns) refuse_length(current);
  }

  NumberTable take() { return std::move(table_); }

 private:
  struct Row {
    int line = 0;
    int cells = 0;
    int numbers = 0;
  };

  /// Whether the line starts with # and has a word in a later cell, as `#P/E,rate` does.
  static bool is_heading(std::string_view line) {
    bool has_word = false;
    if (line.starts_with('#'))
      for_each_cell(line.substr(0, line.find(" #")), ",;\t ",
                    [&](std::string_view cell) { has_word |= !cell.empty() && !is_value(cell); });
    return has_word;
  }

  /// Whether a line among the rows has their shape, with something like `#Error` in place of its first number.
  bool stands_for_a_row(std::string_view line) const {
    if (table_.rows == 0 || line.size() < 2 || line[0] != '#' || line[1] == ' ') return false;
    std::vector<std::string> cells;
    for_each_cell(line, separators_, [&](std::string_view cell) { cells.emplace_back(cell); });
    return std::ssize(cells) == table_.columns && !parse_real(cells[0].substr(1)) &&
           std::ranges::all_of(cells, is_value);
  }

  static bool is_value(std::string_view cell) { return cell.starts_with('#') || parse_real(cell); }

  void add_cell(std::string_view text, Row& row) {
    const CellAddress cell{row.line, ++row.cells};
    if (text.empty()) return;
    if (table_.values.empty()) first_column_ = cell.column;
    table_.values.push_back(number_in(text, cell));
    const int expected = first_column_ + row.numbers++;
    if (cell.column < expected) refuse_empty_cell({first_row_.line, cell.column});
    if (cell.column > expected) refuse_empty_cell({row.line, expected});
  }

  [[noreturn]] void refuse_length(const Row& row) const {
    const Row& shorter = row.numbers < first_row_.numbers ? row : first_row_;
    const int missing = first_column_ + shorter.numbers;
    if (missing <= shorter.cells) refuse_empty_cell({shorter.line, missing});
    throw ConfigError(
        fmt::format("line {} has {} numbers, and the rows before it {}", row.line, row.numbers, table_.columns));
  }

  NumberTable table_;
  std::string separators_;
  Row first_row_;
  int first_column_ = 0;
  std::regex grouped_digits_{R"((^|\t)-?\d{1,3} \d{3}\b)"};
};

NumberTable read_text(std::string_view text) {
  TableBuilder builder;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    builder.add_line(line, number);
  }
  return builder.take();
}

template <class T>
double decode(const char* bytes) {
  return static_cast<double>(value_at<T>({bytes, sizeof(T)}));
}

/// What stands between `open` and `close` after a key of the header, which is a Python dictionary.
std::string header_value(std::string_view header, std::string_view key, char open, char close) {
  const std::size_t start = header.find(open, header.find(':', header.find(key)));
  const std::size_t end = start != kEnd ? header.find(close, start + 1) : kEnd;
  if (end == kEnd) throw ConfigError("its .npy header is damaged");
  return std::string(header.substr(start + 1, end - start - 1));
}

NumberTable read_numpy(std::string_view bytes) {
  static const std::map<std::string, double (*)(const char*)> decoders{
      {"<f4", decode<float>},         {"<f8", decode<double>},        {"|i1", decode<std::int8_t>},
      {"<i2", decode<std::int16_t>},  {"<i4", decode<std::int32_t>},  {"<i8", decode<std::int64_t>},
      {"|u1", decode<std::uint8_t>},  {"<u2", decode<std::uint16_t>}, {"<u4", decode<std::uint32_t>},
      {"<u8", decode<std::uint64_t>}, {"|b1", decode<std::uint8_t>}};
  if (bytes.size() < 12) throw ConfigError("it is cut short");
  const bool is_first_version = bytes[6] == 1;
  const auto length =
      static_cast<std::size_t>((is_first_version ? decode<std::uint16_t> : decode<std::uint32_t>)(&bytes[8]));
  if (length > kMaxHeaderBytes) throw ConfigError("its .npy header is damaged");
  bytes.remove_prefix(is_first_version ? 10 : 12);
  const std::string_view header = bytes.substr(0, length);
  bytes.remove_prefix(header.size());

  const std::string type = header_value(header, "'descr'", '\'', '\'');
  if (!decoders.contains(type)) throw ConfigError(fmt::format("it holds {}; save it as float32", quote(type)));
  const std::size_t item_bytes = type.back() - '0';
  std::size_t rows = 1;
  std::size_t columns = 1;
  int axes = 0;
  for (const std::string& extent : split_list(header_value(header, "'shape'", '(', ')'))) {
    if (extent.empty()) continue;
    rows *= std::exchange(columns, parse_count(extent).value_or(1 << 30));
    if (rows * columns > bytes.size() / item_bytes) throw ConfigError("it is cut short");
    ++axes;
  }
  if (axes == 0) throw ConfigError("it holds one number, not an array");
  if (rows * columns * item_bytes < bytes.size()) throw ConfigError("it holds more than its .npy header describes");
  const bool by_columns = header.find("'fortran_order': True") != kEnd;
  if (by_columns && axes > 2) throw ConfigError("it is in Fortran's order; save numpy.ascontiguousarray of it");

  NumberTable table{std::vector<float>(rows * columns), static_cast<int>(rows), static_cast<int>(columns)};
  const auto decoder = decoders.at(type);
  for (std::size_t i = 0; i < table.values.size(); ++i) {
    const double value = decoder(&bytes[(by_columns ? i % columns * rows + i / columns : i) * item_bytes]);
    if (!fits(value)) throw ConfigError(fmt::format("row {}, column {} is not finite", i / columns, i % columns));
    table.values[i] = static_cast<float>(value);
  }
  return table;
}

}  // namespace

NumberTable read_table_file(const std::filesystem::path& file) {
  const std::string bytes = read_file(file, kMaxFileBytes);
  try {
    NumberTable table = bytes.starts_with(kNumpyMagic) ? read_numpy(bytes) : read_text(decode_text(bytes));
    if (table.values.empty()) throw ConfigError("it holds no numbers");
    return table;
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("cannot use {}: {}", file.string(), error.what()));
  }
}

}  // namespace shoal::engine
