#pragma once

#include <string>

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

}  // namespace shoal::engine
