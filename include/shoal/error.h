#pragma once

#include <stdexcept>

namespace shoal {

/// A mistake in a config or a request, whose message names the cause and the fix. Other failures are
/// `std::runtime_error`, and a wrong argument to a function is `std::invalid_argument`.
class ConfigError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

}  // namespace shoal
