// A config as it was written, before any key is checked.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace shoal::config {

struct Value {
  enum class Kind { kNull, kPlain, kQuoted, kList, kMap };

  /// A number or a flag.
  static Value plain(std::string text) { return {Kind::kPlain, std::move(text)}; }
  static Value quoted(std::string text) { return {Kind::kQuoted, std::move(text)}; }
  static Value list(std::vector<Value> items) { return {Kind::kList, "", std::move(items)}; }
  static Value map() { return {Kind::kMap}; }

  bool is_scalar() const { return kind == Kind::kPlain || kind == Kind::kQuoted; }

  /// A map's entry, or null.
  const Value* find(std::string_view name) const;
  /// Adds or replaces an entry of a map.
  Value& put(const std::string& name, Value value);
  /// The same by a dotted path, making the maps on the way.
  void put_at(const std::string& path, Value value);

  /// The text as a path. A relative one starts from the file that it was written in, or else the working directory.
  std::filesystem::path path() const;
  /// For a message: the text, or "a list".
  std::string describe() const;

  Kind kind = Kind::kNull;
  std::string text = {};
  std::vector<Value> items = {};  // of a list or a map
  std::string key = {};           // within a map
  std::string origin = {};        // "file:line", or empty
  bool distrusted = false;        // a plug-in that came with a run's folder
};

/// Throws a ConfigError that starts with the origin, where there is one.
[[noreturn]] void refuse_at(const std::string& origin, const std::string& message);

}  // namespace shoal::config
