#pragma once

#include <optional>
#include <string>
#include <vector>

namespace shoal::engine {

/// Runs a program on PATH, with no shell and no standard input or output, and returns whether it succeeded. Empty where
/// there is no such program.
std::optional<bool> run_program(std::vector<std::string> words);

}  // namespace shoal::engine
