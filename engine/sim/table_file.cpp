#include "sim/table_file.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <utility>

#include "config/scalars.h"
#include "config/text.h"
#include "config/wording.h"
#include "devices/variables.h"
#include "run/files.h"

namespace shoal::sim {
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

/// A file keeps to one separator, so that a decimal comma is never taken for one.
const char* separator_of(std::string_view first_row) {
  if (first_row.find(';') != kEnd) return ";";
  if (first_row.find('\t') != kEnd) return "\t ";
  return first_row.find(',') != kEnd ? "," : "\t ";
}

void read_row(std::string_view row, const char* separator, std::vector<float>& values) {
  for (bool more = true; more;) {
    const std::size_t end = row.find_first_of(separator);
    const std::string_view word = trim(row.substr(0, end));
    const std::optional<double> value = config::parse_real(word);
    if (!value || !fits(*value)) {
      throw ConfigError(fmt::format("{} is not a finite number; write a decimal point, and start a heading with #",
                                    config::quote(word)));
    }
    values.push_back(static_cast<float>(*value));
    more = end != kEnd;
    if (more) row = trim(row.substr(end + 1));
  }
}

NumberTable read_text(std::string_view text) {
  NumberTable table;
  const char* separator = nullptr;
  for (int line = 1; !text.empty(); ++line) {
    const std::string_view whole = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(whole.size() + 1, text.size()));
    const std::string_view row = trim(whole.substr(0, whole.find('#')));
    if (row.empty()) continue;
    const std::size_t before = table.values.size();
    try {
      read_row(row, separator != nullptr ? separator : separator = separator_of(row), table.values);
    } catch (const ConfigError& error) {
      throw ConfigError(fmt::format("on line {}, {}", line, error.what()));
    }
    const auto columns = static_cast<int>(table.values.size() - before);
    if (table.rows++ == 0) table.columns = columns;
    if (columns != table.columns) {
      throw ConfigError(fmt::format("line {} has {} numbers, and the rows before it {}", line, columns, table.columns));
    }
  }
  return table;
}

template <class T>
double decode(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return static_cast<double>(value);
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
  if (!decoders.contains(type)) throw ConfigError(fmt::format("it holds {}; save it as float32", config::quote(type)));
  const std::size_t item_bytes = type.back() - '0';
  std::size_t rows = 1;
  std::size_t columns = 1;
  int axes = 0;
  for (const std::string& extent : devices::split_list(header_value(header, "'shape'", '(', ')'))) {
    if (extent.empty()) continue;
    rows *= std::exchange(columns, devices::parse_count(extent).value_or(1 << 30));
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
  const std::string bytes = run::read_file(file, kMaxFileBytes);
  try {
    NumberTable table = bytes.starts_with(kNumpyMagic) ? read_numpy(bytes) : read_text(config::decode_text(bytes));
    if (table.values.empty()) throw ConfigError("it holds no numbers");
    return table;
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("cannot use {}: {}", file.string(), error.what()));
  }
}

}  // namespace shoal::sim
