#pragma once

#include <shoal/setup.h>

#include <functional>
#include <optional>

#include "engine/base/scalars.h"
#include "engine/base/table_file.h"
#include "engine/config/schedule.h"
#include "engine/config/value.h"

namespace shoal::engine {

/// Reads one map of a config. Each call checks a key, returns its value or else the default, and records the result.
/// A key with no value counts as absent.
class Section {
 public:
  /// Runs `read`, then refuses any key that it did not ask for. Returns what was recorded. `given` may be null.
  static Value read(const Value* given, const std::string& path, const std::function<void(Section&)>& read);

  std::int64_t long_integer(const Key& declared, std::int64_t fallback, Range<std::int64_t> range);
  int integer(const Key& key, int fallback, Range<int> range);
  /// Returns nullopt for `auto`, which is also the default unless one is given.
  std::optional<int> integer_or_auto(const Key& declared, Range<int> range, std::optional<int> fallback = {});
  float real(const Key& declared, float fallback, Range<float> range);
  bool flag(const Key& declared, bool fallback);
  std::string text(const Key& declared, const std::string& fallback);
  /// Absolute, or empty where the key is absent.
  std::filesystem::path path(const Key& declared);
  /// The index of the option.
  int choice(const Key& declared, int fallback, const std::vector<std::string>& options);
  /// A number, or a list of [env steps, value] points, where the steps may be a percentage of `budget`. A resume may
  /// change it. With a budget of 0, for one that is not known, the order of the points goes unchecked.
  Schedule schedule(const Key& declared, float fallback, Range<float> range, std::int64_t budget);
  Schedule schedule(const Key& declared, const Schedule& fallback, Range<float> range, std::int64_t budget);

  std::vector<int> integers(const Key& declared, const std::vector<int>& fallback, Range<int> range);
  /// Exactly `count`, or none where the key is absent.
  std::vector<float> reals(const Key& declared, int count, Range<float> range);
  /// For a key that is given as a list: rows of equal length.
  NumberTable rows_of_reals(const Key& declared);
  /// A list of texts, or a single text.
  std::vector<std::string> texts(const Key& declared, const std::vector<std::string>& fallback);
  /// A list of rows, a block of lines, or one line with spaces between its rows.
  std::vector<std::string> text_rows(const Key& declared, const std::string& fallback);

  void section(const Key& declared, const std::function<void(Section&)>& read);

  /// Null where the key is absent.
  const Value* find(const std::string& key) const;
  bool has(const std::string& key) const { return find(key) != nullptr; }
  /// The given keys, in the order written.
  std::vector<std::string> keys() const;
  /// The keys that have been asked for, ignored or ruled out.
  std::vector<std::string> known_keys() const;
  /// The given keys that have been neither asked for nor ignored.
  std::vector<std::string> unread_keys() const;
  /// Declares a key that the caller will `find` and `record` itself; until then it is null. Returns its name.
  std::string declare(Key key, const std::string& takes);
  /// Replaces what was recorded for a key.
  void record(const std::string& key, Value value) { resolved_.put(key, std::move(value)); }

  /// Accepts a key without reading it.
  void ignore(const std::string& key) { ignored_.push_back(key); }
  /// For a known key that does not apply: refuses it unless it is absent.
  void rule_out(const std::string& key, const std::string& reason);

  /// If none of `required` is given, refuses any given key that resembles one of them, as a likely misspelling.
  void refuse_misspelt(const std::vector<std::string>& required) const;
  /// Refuses a key of the user's choosing, such as a policy's name, unless `is_name` accepts it.
  void require_name(const std::string& key) const;

  std::string path_to(const std::string& key) const { return path_.empty() ? key : path_ + "." + key; }
  /// The key's file and line, or else the section's.
  std::string origin_of(const std::string& key) const;
  /// "file:line: `path` `predicate`".
  std::string remark(const std::string& key, const std::string& predicate) const;
  /// Throws a ConfigError with `remark(key, requirement)`.
  [[noreturn]] void refuse(const std::string& key, const std::string& requirement) const;
  void require(bool holds, const std::string& key, const std::string& requirement) const {
    if (!holds) refuse(key, requirement);
  }

 private:
  Section(const Value* given, std::string path) : given_(given), path_(std::move(path)) {}

  [[noreturn]] void refuse_unknown(const std::string& key, const std::string& advice) const;
  std::string advice_on(const std::string& unknown) const;
  [[noreturn]] void refuse_value(const std::string& key, const Value& value, const std::string& expected) const;
  std::int64_t to_integer(const std::string& key, const Value& value, Range<std::int64_t> range) const;
  float to_real(const std::string& key, const Value& value, Range<float> range) const;

  const Value* given_;
  std::string path_;
  Value resolved_ = Value::map();
  std::vector<std::string> ignored_;
};

/// Converts to the form that a config holds.
inline Value to_value(bool flag) { return Value::plain(flag ? "true" : "false"); }
inline Value to_value(std::integral auto number) { return Value::plain(std::to_string(number)); }
inline Value to_value(float number) { return Value::plain(format_real(number)); }
inline Value to_value(const std::string& text) { return Value::quoted(text); }
Value to_value(const char* text) = delete;  // it would convert to bool
Value to_value(const Schedule& curve);

template <class T>
Value to_value(const std::vector<T>& values) {
  Value list = Value::list({});
  for (const T& value : values) list.items.push_back(to_value(value));
  return list;
}

/// "a whole number from 1 to 8".
std::string describe(Range<std::int64_t> range);
std::string describe(Range<float> range);

}  // namespace shoal::engine
