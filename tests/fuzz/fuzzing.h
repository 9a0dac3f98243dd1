// What the fuzzers share. Each NAME_fuzzer.cpp defines `read`, and has a few sound inputs in seeds/NAME.
#pragma once

#include <shoal/config.h>

#include <filesystem>
#include <string>

namespace shoal::fuzz {

/// It may throw a ConfigError. Any other exception is a fault, as are a crash, a hang and a huge allocation.
void read(const std::string& bytes);

/// A file in memory that holds the bytes until the next call.
std::filesystem::path as_file(const std::string& bytes);

/// Checks every key, and that the result, as a run's folder records it, reads back to itself. Passes over a config
/// that names a file, so that no file of the machine's is ever opened.
void resolve(const Config& config);

}  // namespace shoal::fuzz
