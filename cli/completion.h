// Completing a command line in a shell.
#pragma once

#include <CLI/CLI.hpp>

namespace shoal::cli {

/// What the last of `words` could become, besides a file's name. They are those after the program's name.
std::vector<std::string> completions(const CLI::App& program, const std::vector<std::string>& words);

}  // namespace shoal::cli
