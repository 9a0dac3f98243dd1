#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace shoal::engine {

/// A copy of a process's environment variables.
class Variables {
 public:
  Variables(std::map<std::string, std::string> values = {}) : values_(std::move(values)) {}
  static Variables of_this_process();

  bool has(const std::string& name) const { return values_.contains(name); }
  /// Empty where it is unset.
  std::string text(const std::string& name) const { return has(name) ? values_.at(name) : ""; }
  void erase(std::initializer_list<const char*> names) {
    for (const char* name : names) values_.erase(name);
  }
  /// NAME='value', for a message.
  std::string quote(const std::string& name) const;

 private:
  std::map<std::string, std::string> values_;
};

/// The parts between commas, without the spaces around them.
std::vector<std::string> split_list(const std::string& text);
/// Digits alone, up to nine.
std::optional<int> parse_count(const std::string& text);

}  // namespace shoal::engine
