// What the command line needs of the files that are installed with the library.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace shoal::detail {

/// By the names that `Config::load` takes.
std::map<std::string, std::filesystem::path> shipped_configs();

struct BuiltPlugin {
  std::filesystem::path file;
  bool has_cuda = false;
};

/// Compiles an environment's source into a plug-in beside it, as shoal_add_environment() would. With `may_use_cuda` it
/// gets a GPU kernel, if shoal has CUDA and nvcc is on PATH. The compilers print to standard error.
BuiltPlugin build_plugin(const std::filesystem::path& source, bool may_use_cuda);

}  // namespace shoal::detail
