// A config as a tree of values: as it was written, or resolved, with the declaration of each key.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace shoal::engine {

/// A key's name and documentation. With the default and range passed to `Section`, this is the key's only declaration:
/// parsing, resuming and the tables of docs/config.md all follow from it.
struct Key {
  /// What a resume does when the value differs from the checkpoint's.
  enum Change {
    kRefused,
    kNoted,   // it goes on with the new value, and says so
    kFree,    // it goes on in silence
    kUnused,  // the key only says how a run starts
    kLocal,   // the key may even differ between ranks, and does not follow a run to another machine
  };

  Key(const char* name) : name(name) {}
  Key(std::string name, std::string help = "", Change change = kRefused)
      : name(std::move(name)), help(std::move(help)), change(change) {}

  /// Describes in words a default that is not a fixed value.
  Key&& by_default(std::string words) && {
    default_in_words = std::move(words);
    return std::move(*this);
  }
  Key&& taking(std::string words) && {
    takes = std::move(words);
    return std::move(*this);
  }

  std::string name;
  std::string help = {};
  Change change = kRefused;
  std::string default_in_words = {};
  std::string takes = {};      // the accepted values in words; by default `Section` derives them from the range
  bool is_in_weights = false;  // loaded weights fix the key's value
};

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
  /// As `find`, for a dotted path.
  const Value* find_at(std::string_view path) const;
  /// Adds or replaces an entry of a map. The entry keeps its declaration, unless the value brings one.
  Value& put(const std::string& name, Value value);
  /// As `put`, for a dotted path. Creates the maps on the way. A section in a list goes by its number, from 1, or by
  /// its `name`.
  void put_at(const std::string& path, Value value);

  /// The text as a path. A relative path starts from the config file's folder, or else the working directory.
  std::filesystem::path path() const;
  /// For a message: the text, or "a list".
  std::string describe() const;

  Kind kind = Kind::kNull;
  std::string text = {};
  std::vector<Value> items = {};                // of a list or a map
  std::string key = {};                         // within a map
  std::string origin = {};                      // "file:line", or empty
  bool distrusted = false;                      // a plug-in that came with a run's folder
  std::shared_ptr<const Key> declaration = {};  // in a resolved config
};

/// Throws a ConfigError that starts with the origin, where there is one.
[[noreturn]] void refuse_at(const std::string& origin, const std::string& message);

}  // namespace shoal::engine
