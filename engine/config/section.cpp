#include "engine/config/section.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <shoal/error.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <sstream>

#include "engine/base/wording.h"

namespace shoal::engine {
namespace {

using Kind = Value::Kind;

constexpr std::size_t kMaxSchedulePoints = 10'000;

std::vector<std::string> keys_of(const Value& map) {
  std::vector<std::string> keys;
  for (const Value& item : map.items) keys.push_back(item.key);
  return keys;
}

/// The dotted path of the first key of that name below `map`, or empty.
std::string find_below(const Value& map, const std::string& name) {
  for (const Value& item : map.items) {
    if (item.kind != Kind::kMap) continue;
    const std::string rest = item.find(name) != nullptr ? name : find_below(item, name);
    if (!rest.empty()) return item.key + "." + rest;
  }
  return "";
}

/// Why a value that looks like a number or a flag was not taken for one, or empty.
std::string diagnose(const Value& value) {
  if (value.kind == Kind::kQuoted) return parse_real(value.text) || parse_flag(value.text) ? "; remove the quotes" : "";
  if (may_group_thousands(value.text)) return "; a point does not group digits, so leave it out or write 1_000";
  std::string digits = value.text;
  std::erase_if(digits, [](char c) { return c == ',' || c == '.'; });
  return value.text.find(',') != std::string::npos && parse_real(digits) ? std::string("; ") + kNoCommas : "";
}

template <class T>
std::string in_short(Range<T> range) {
  return fmt::format("{} to {}", range.low, range.high);
}

std::string list_options(std::vector<std::string> options) {
  for (std::string& option : options) option = fmt::format("`{}`", option);
  return fmt::format("{}", fmt::join(options, ", "));
}

}  // namespace

Value to_value(const Schedule& curve) {
  if (curve.points.size() == 1) return to_value(static_cast<float>(curve.points.front().value));
  Value list = Value::list({});
  for (const auto& [env_steps, value, percent] : curve.points) {
    const Value when = percent ? Value::plain(format_real(*percent) + "%") : to_value(env_steps);
    list.items.push_back(Value::list({when, to_value(static_cast<float>(value))}));
  }
  return list;
}

std::string describe(Range<std::int64_t> range) {
  return fmt::format("a whole number from {} to {}", range.low, range.high);
}

std::string describe(Range<float> range) { return fmt::format("a number from {} to {}", range.low, range.high); }

Value Section::read(const Value* given, const std::string& path, const std::function<void(Section&)>& read) {
  if (given != nullptr && given->kind != Kind::kMap && given->kind != Kind::kNull) {
    refuse_at(given->origin, fmt::format("{} must hold lines of the form `key: value`, not {}",
                                         path.empty() ? "a config" : path, given->describe()));
  }
  Section section(given, path);
  read(section);
  for (const std::string& key : section.unread_keys()) section.refuse_unknown(key, section.advice_on(key));
  return std::move(section.resolved_);
}

const Value* Section::find(const std::string& key) const {
  const Value* value = given_ != nullptr ? given_->find(key) : nullptr;
  return value != nullptr && value->kind != Kind::kNull ? value : nullptr;
}

std::vector<std::string> Section::keys() const { return given_ ? keys_of(*given_) : std::vector<std::string>{}; }

std::vector<std::string> Section::known_keys() const {
  std::vector<std::string> known = keys_of(resolved_);
  known.insert(known.end(), ignored_.begin(), ignored_.end());
  return known;
}

std::vector<std::string> Section::unread_keys() const {
  std::vector<std::string> unread = keys();
  std::erase_if(unread, [&](const std::string& key) {
    return resolved_.find(key) != nullptr || std::ranges::count(ignored_, key) > 0;
  });
  return unread;
}

void Section::rule_out(const std::string& key, const std::string& reason) {
  require(!has(key), key, reason + "; leave it out or set it to null");
  ignore(key);
}

void Section::refuse_misspelt(const std::vector<std::string>& required) const {
  if (std::ranges::any_of(required, [&](const std::string& key) { return has(key); })) return;
  for (const std::string& key : keys()) {
    const std::string meant = nearest(key, required);
    if (!meant.empty() && meant != key) refuse_unknown(key, suggest(key, required));
  }
}

void Section::require_name(const std::string& key) const {
  require(is_name(key), key, "needs a name of 1 to 64 ASCII letters, digits, _ and -");
}

std::string Section::origin_of(const std::string& key) const {
  const Value* blamed = has(key) ? find(key) : given_;
  return blamed != nullptr ? blamed->origin : "";
}

std::string Section::remark(const std::string& key, const std::string& predicate) const {
  const std::string origin = origin_of(key);
  return fmt::format("{}{}{} {}", origin, origin.empty() ? "" : ": ", path_to(is_name(key) ? key : quote(key)),
                     predicate);
}

void Section::refuse(const std::string& key, const std::string& requirement) const {
  throw ConfigError(remark(key, requirement));
}

void Section::refuse_unknown(const std::string& key, const std::string& advice) const {
  refuse_at(given_->find(key)->origin, fmt::format("unknown key {}; {}", quote(path_to(key)), advice));
}

std::string Section::advice_on(const std::string& unknown) const {
  if (resolved_.find(unknown.substr(0, unknown.find('.'))) != nullptr)
    return "dotted keys are for the command line; in a file, indent each part under the one before";
  if (const std::string path = find_below(resolved_, unknown); !path.empty())
    return fmt::format("did you mean {}?", path_to(path));
  return suggest(unknown, keys_of(resolved_));
}

void Section::refuse_value(const std::string& key, const Value& value, const std::string& expected) const {
  refuse_at(value.origin.empty() ? origin_of(key) : value.origin,
            fmt::format("{} must be {}, not {}{}", path_to(key), expected, value.describe(), diagnose(value)));
}

std::int64_t Section::to_integer(const std::string& key, const Value& value, Range<std::int64_t> range) const {
  const auto number = value.kind == Kind::kPlain ? parse_integer(value.text) : std::nullopt;
  if (!number || *number < range.low || *number > range.high) refuse_value(key, value, describe(range));
  return *number;
}

float Section::to_real(const std::string& key, const Value& value, Range<float> range) const {
  const auto number = value.kind == Kind::kPlain ? parse_real(value.text) : std::nullopt;
  const bool fits = number && std::abs(*number) <= std::numeric_limits<float>::max();
  const float rounded = fits ? static_cast<float>(*number) : 0;
  if (!fits || rounded < range.low || rounded > range.high) refuse_value(key, value, describe(range));
  return rounded;
}

std::string Section::declare(Key key, const std::string& takes) {
  if (resolved_.find(key.name) != nullptr) return key.name;  // already declared by the calling reader
  if (key.takes.empty()) key.takes = takes;
  resolved_.put(key.name, {.declaration = std::make_shared<Key>(key)});
  return key.name;
}

std::int64_t Section::long_integer(const Key& declared, std::int64_t fallback, Range<std::int64_t> range) {
  const std::string key = declare(declared, in_short(range));
  const std::int64_t number = has(key) ? to_integer(key, *find(key), range) : fallback;
  record(key, to_value(number));
  return number;
}

int Section::integer(const Key& key, int fallback, Range<int> range) {
  return static_cast<int>(long_integer(key, fallback, {range.low, range.high}));
}

std::optional<int> Section::integer_or_auto(const Key& declared, Range<int> range, std::optional<int> fallback) {
  const std::string key = declare(declared, in_short(range) + ", or `auto`");
  if (has(key) ? lower_case(find(key)->text) != "auto" : fallback.has_value())
    return integer(key, fallback.value_or(0), range);
  record(key, Value::quoted("auto"));
  return std::nullopt;
}

float Section::real(const Key& declared, float fallback, Range<float> range) {
  const std::string key = declare(declared, in_short(range));
  const float number = has(key) ? to_real(key, *find(key), range) : fallback;
  record(key, to_value(number));
  return number;
}

bool Section::flag(const Key& declared, bool fallback) {
  const std::string key = declare(declared, "a flag");
  std::optional<bool> flag = fallback;
  if (const Value* value = find(key)) {
    flag = value->kind == Kind::kPlain ? parse_flag(value->text) : std::nullopt;
    if (!flag) refuse_value(key, *value, "true or false");
  }
  record(key, to_value(*flag));
  return *flag;
}

std::string Section::text(const Key& declared, const std::string& fallback) {
  const std::string key = declare(declared, "a name");
  const Value* value = find(key);
  if (value != nullptr && !value->is_scalar()) refuse_value(key, *value, "text");
  const std::string& text = value != nullptr ? value->text : fallback;
  record(key, text.empty() ? Value{} : to_value(text));
  return text;
}

std::filesystem::path Section::path(const Key& declared) {
  const std::string key = declare(declared, "a path");
  if (text(key, "").empty()) return {};
  std::error_code unreadable;
  std::filesystem::path path = std::filesystem::weakly_canonical(find(key)->path(), unreadable);
  if (unreadable) path = find(key)->path();
  record(key, to_value(path.string()));
  return path;
}

int Section::choice(const Key& declared, int fallback, const std::vector<std::string>& options) {
  const std::string key = declare(declared, list_options(options));
  const std::string given = text(key, options[fallback]);
  const auto found = std::find(options.begin(), options.end(), lower_case(given));
  if (found == options.end()) refuse(key, fmt::format("cannot be {}; {}", quote(given), suggest(given, options)));
  record(key, to_value(*found));
  return static_cast<int>(found - options.begin());
}

Schedule Section::schedule(const Key& declared, float fallback, Range<float> range, std::int64_t budget) {
  Key changeable = declared;
  changeable.change = Key::kNoted;
  const std::string key = declare(changeable, in_short(range) + ", or a schedule");
  const Value* value = find(key);
  if (value == nullptr || value->is_scalar()) return {{{0, real(key, fallback, range)}}};

  const std::string form =
      "must be a number, or [env steps, value] points in rising order, as in [[0, 0.01], [100%, 0]]";
  require(value->kind == Kind::kList && !value->items.empty(), key, form);
  require(value->items.size() <= kMaxSchedulePoints, key, fmt::format("may have {} points", kMaxSchedulePoints));
  Schedule curve;
  Value resolved = Value::list({});
  for (const Value& point : value->items) {
    require(point.kind == Kind::kList && point.items.size() >= 2, key, form);
    require(point.items.size() == 2, key, fmt::format("has a point of {} numbers; {}", point.items.size(), kNoCommas));
    const std::string& when = point.items[0].text;
    const bool is_share = when.ends_with('%');
    const double percent = is_share ? parse_real(when.substr(0, when.size() - 1)).value_or(-1) : 0;
    require(percent >= 0 && percent <= 100, key, "takes percentages from 0 to 100");
    const std::int64_t steps = is_share ? std::llround(percent / 100 * static_cast<double>(budget))
                                        : to_integer(key, point.items[0], {0, std::int64_t{1} << 53});
    const float level = to_real(key, point.items[1], range);
    require(curve.points.empty() || budget == 0 || steps >= curve.points.back().env_steps, key, form);
    curve.points.push_back({steps, level, is_share ? std::optional(percent) : std::nullopt});
    resolved.items.push_back(Value::list({is_share ? Value::plain(when) : to_value(steps), to_value(level)}));
  }
  record(key, std::move(resolved));
  return curve;
}

Schedule Section::schedule(const Key& declared, const Schedule& fallback, Range<float> range, std::int64_t budget) {
  Schedule given = schedule(declared, range.low, range, budget);
  if (has(declared.name)) return given;
  record(declared.name, to_value(fallback));
  return fallback;
}

std::vector<int> Section::integers(const Key& declared, const std::vector<int>& fallback, Range<int> range) {
  const std::string key = declare(declared, "a list of " + in_short(range));
  std::vector<int> numbers = fallback;
  if (const Value* value = find(key)) {
    if (value->kind != Kind::kList) refuse_value(key, *value, "a list of whole numbers in square brackets");
    numbers.clear();
    for (const Value& item : value->items) {
      numbers.push_back(static_cast<int>(to_integer(key, item, {range.low, range.high})));
    }
  }
  record(key, to_value(numbers));
  return numbers;
}

std::vector<float> Section::reals(const Key& declared, int count, Range<float> range) {
  const std::string key = declare(declared, "a list of " + in_short(range));
  std::vector<float> numbers;
  const Value* value = find(key);
  if (value != nullptr) {
    if (value->kind != Kind::kList || std::ssize(value->items) != count) {
      refuse_value(key, *value, fmt::format("a list of {} numbers, with decimal points", count));
    }
    for (const Value& item : value->items) numbers.push_back(to_real(key, item, range));
  }
  record(key, value != nullptr ? to_value(numbers) : Value{});
  return numbers;
}

NumberTable Section::rows_of_reals(const Key& declared) {
  const std::string key = declare(declared, "a list of rows of numbers");
  NumberTable table;
  Value recorded = Value::list({});
  require(!find(key)->items.empty(), key, "has no rows; write them as in [[1, 0], [0, 1]]");
  for (const Value& row : find(key)->items) {
    require(row.kind == Value::Kind::kList && !row.items.empty(), key,
            "must be a list of rows, as in [[1, 0], [0, 1]]");
    if (table.rows++ == 0) table.columns = static_cast<int>(row.items.size());
    require(std::ssize(row.items) == table.columns, key,
            fmt::format("has {} numbers in row 1, but {} in row {}", table.columns, row.items.size(), table.rows));
    std::vector<float> numbers;
    for (const Value& item : row.items) numbers.push_back(to_real(key, item, {-3e38f, 3e38f}));
    table.values.insert(table.values.end(), numbers.begin(), numbers.end());
    recorded.items.push_back(to_value(numbers));
  }
  record(key, std::move(recorded));
  return table;
}

std::vector<std::string> Section::texts(const Key& declared, const std::vector<std::string>& fallback) {
  const std::string key = declare(declared, "names");
  std::vector<std::string> texts = fallback;
  if (const Value* value = find(key)) {
    texts.clear();
    for (const Value& item : value->kind == Kind::kList ? value->items : std::vector{*value}) {
      if (!item.is_scalar()) refuse_value(key, item, "a name or a list of names");
      texts.push_back(item.text);
    }
  }
  record(key, to_value(texts));
  return texts;
}

std::vector<std::string> Section::text_rows(const Key& declared, const std::string& fallback) {
  const std::string key = declare(declared, "rows of text");
  const Value* value = find(key);
  // YAML drops what follows a #, so such a value may have lost some of its rows, or all.
  const bool is_bare = value != nullptr
                           ? value->kind == Kind::kPlain && !value->origin.empty() &&
                                 value->text.find_first_of(" \n") != std::string::npos
                           : given_ != nullptr && given_->find(key) != nullptr && !given_->find(key)->origin.empty();
  require(!is_bare, key,
          fmt::format("must be one word, or rows below `{}: |`; without the |, a # starts a comment", key));
  std::vector<std::string> rows;
  if (value != nullptr && !value->is_scalar()) {
    for (const Value& item : value->items) {
      require(value->kind == Kind::kList && item.is_scalar(), key,
              fmt::format("has no text in row {}; put each row in quotes, since # starts a comment", rows.size() + 1));
      rows.push_back(item.text);
    }
  } else {
    constexpr const char* kBlank = " \t\r\n";
    std::string text = value != nullptr ? value->text : fallback;
    text.erase(text.find_last_not_of(kBlank) + 1);
    std::istringstream stream(text);
    const char separator = text.find('\n') != std::string::npos ? '\n' : ' ';
    for (std::string row; std::getline(stream, row, separator);) {
      if (!row.erase(row.find_last_not_of(kBlank) + 1).empty()) rows.push_back(row);
    }
    std::size_t indent = std::string::npos;
    for (const std::string& row : rows) indent = std::min(indent, row.find_first_not_of(' '));
    for (std::string& row : rows) row.erase(0, indent);
  }
  record(key, rows.size() == 1 ? to_value(rows.front()) : to_value(rows));
  return rows;
}

void Section::section(const Key& declared, const std::function<void(Section&)>& read) {
  const std::string key = declare(declared, "");
  record(key, Section::read(find(key), path_to(key), read));
}

}  // namespace shoal::engine
