#pragma once

#include <string>
#include <vector>

namespace shoal::engine {

/// The `device` key.
struct Request {
  enum class Kind { kAuto, kCpu, kCuda };

  Kind kind = Kind::kAuto;
  std::vector<int> ordinals = {};  // none means every GPU that the job may use
};

/// Throws a ConfigError whose message continues the words "device ...".
Request parse_request(const std::string& text);

}  // namespace shoal::engine
