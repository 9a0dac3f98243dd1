#include "engine/report/log_reader.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

namespace shoal::engine {
namespace {

constexpr std::int64_t kLongestLine = 1 << 22;  // a metric may have an entry for each of 65,536 agents
constexpr std::int64_t kTail = 1 << 16;
constexpr std::size_t kLongestPath = 256;

/// Takes the numbers as they are parsed, which is several times as fast as building a tree.
class NumberCollector final : public nlohmann::json::json_sax_t {
 public:
  explicit NumberCollector(LogLine& line) : line_(line) {}

  bool number_integer(std::int64_t value) override { return add(static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) override { return add(static_cast<double>(value)); }
  bool number_float(double value, const std::string&) override { return add(value); }

  bool start_object(std::size_t) override {
    if (!prefixes_.empty()) path_ += '.';
    prefixes_.push_back(path_.size());
    return true;
  }
  bool key(std::string& name) override {
    path_.resize(prefixes_.back());
    path_ += name;
    return path_.size() <= kLongestPath;
  }
  bool end_object() override {
    prefixes_.pop_back();
    return true;
  }
  bool start_array(std::size_t) override { return ++lists_ > 0; }
  bool end_array() override { return lists_-- > 0; }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool string(std::string&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool parse_error(std::size_t, const std::string&, const nlohmann::json::exception&) override { return false; }

 private:
  bool add(double value) {
    if (lists_ == 0) line_.numbers.emplace_back(path_, value);
    return true;
  }

  LogLine& line_;
  std::string path_;
  std::vector<std::size_t> prefixes_;  // the length of `path_` at each open object
  int lists_ = 0;
};

class LineReader {
 public:
  explicit LineReader(const std::filesystem::path& file) : stream_(file, std::ios::binary) {}

  bool is_open() const { return stream_.is_open(); }
  int damaged_lines() const { return damaged_lines_; }

  /// Those not yet read that begin in [begin, end).
  std::vector<LogLine> lines_in(std::int64_t begin, std::int64_t end) {
    if (begin > position_) {
      stream_.seekg(position_ = begin - 1);
      next();  // the end of a line that began earlier
    }
    std::vector<LogLine> lines;
    while (position_ < end && stream_.good()) {
      const std::string_view text = next();
      LogLine line;
      NumberCollector collector(line);
      if (nlohmann::json::sax_parse(text, &collector)) {
        lines.push_back(std::move(line));
      } else if (!stream_.eof()) {
        ++damaged_lines_;
      }
    }
    return lines;
  }

  std::int64_t longest_line() const { return longest_line_; }

 private:
  /// A line that is too long comes in pieces.
  std::string_view next() {
    stream_.getline(buffer_.data(), kLongestLine);
    position_ += stream_.gcount();
    longest_line_ = std::max<std::int64_t>(longest_line_, stream_.gcount());
    const bool has_newline = stream_.good();
    stream_.clear(stream_.rdstate() & ~std::ios::failbit);
    return {buffer_.data(), static_cast<std::size_t>(stream_.gcount() - (has_newline ? 1 : 0))};
  }

  std::ifstream stream_;
  std::vector<char> buffer_ = std::vector<char>(kLongestLine);
  std::int64_t position_ = 0, longest_line_ = 0;
  int damaged_lines_ = 0;
};

}  // namespace

std::optional<double> LogLine::find(std::string_view path) const {
  const auto entry = std::ranges::find_if(numbers, [&](const auto& number) { return number.first == path; });
  return entry != numbers.end() ? std::optional(entry->second) : std::nullopt;
}

LogCoverage read_log(const std::filesystem::path& file, int parts, std::int64_t most_bytes,
                     const std::function<void(const std::vector<LogLine>&)>& visit) {
  std::error_code is_no_file;
  const auto size = static_cast<std::int64_t>(std::filesystem::file_size(file, is_no_file));
  if (is_no_file) return {};
  LineReader reader(file);
  if (!reader.is_open()) return {};

  const std::int64_t share = std::min(size, most_bytes) / parts + 1;
  for (int part = 0; part < parts; ++part) {
    const bool is_last = part == parts - 1;
    const std::int64_t begin =
        is_last ? size - std::max({share, kTail, 2 * reader.longest_line()}) : size * part / parts;
    const std::vector<LogLine> lines = reader.lines_in(begin, is_last ? size : begin + share);
    if (!lines.empty()) visit(lines);
  }
  return {size > most_bytes, reader.damaged_lines()};
}

}  // namespace shoal::engine
