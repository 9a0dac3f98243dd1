#include <fmt/format.h>
#include <shoal/detail/installation.h>
#include <shoal/error.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <sstream>

#include "engine/base/library.h"
#include "engine/base/process.h"
#include "engine/base/scalars.h"
#include "engine/base/scratch_folder.h"
#include "engine/base/wording.h"
#include "kernels/device/cuda/gpus.h"

namespace shoal::detail {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

Words words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

void compile(std::initializer_list<Words> parts) {
  Words command;
  for (const Words& part : parts) std::ranges::copy(part, std::back_inserter(command));
  const std::optional<bool> succeeded = engine::run_program(command);
  if (!succeeded)
    throw std::runtime_error(
        fmt::format("there is no compiler {}; install GCC 12 or later, or name one in CXX", command.front()));
  if (!*succeeded) throw std::runtime_error(fmt::format("{} could not compile the environment", command.front()));
}

/// This machine's GPUs, or on one without any, such as a login node, every card from 8.0 on.
Words architectures() {
  std::set<std::string> flags;
  const auto add = [&](int capability) {
    flags.insert(fmt::format("-gencode=arch=compute_{0},code=[compute_{0},sm_{0}]", capability));
  };
  for (const kernels::cuda::Gpu& gpu : kernels::cuda::probe().gpus) add(gpu.capability);
  if (flags.empty()) add(80);
  return {flags.begin(), flags.end()};
}

}  // namespace

BuiltPlugin build_plugin(const fs::path& source, bool may_use_cuda) {
  std::string name = source.stem();
  if (!engine::is_name(name))
    throw ConfigError(
        fmt::format("{} cannot name an environment; use ASCII letters, digits, _ and -", engine::quote(name)));
  const std::string title = name;
  std::ranges::replace(name, '-', '_');
  const char* chosen = std::getenv("CXX");
  Words compiler = words_of(chosen != nullptr ? chosen : "");
  if (compiler.empty()) compiler = {"c++"};
  const Words common{"-std=c++20",
                     "-O3",
                     "-I",
                     engine::shipped_headers_folder(),
                     "-DSHOAL_ENVIRONMENT_NAME=" + name,
                     fmt::format("-DSHOAL_ENVIRONMENT_TITLE=\"{}\"", title),
                     fmt::format("-DSHOAL_PLUGIN_INTERFACE=\"{}\"", SHOAL_PLUGIN_INTERFACE),
                     fs::absolute(source)};
  const Words host = words_of(SHOAL_CXX_FLAGS " -fPIC -fvisibility=hidden -fvisibility-inlines-hidden");

  const BuiltPlugin built{
      fs::path(source).replace_extension(".so"),
      may_use_cuda && kernels::has_module("cuda") && engine::run_program({"nvcc", "--version"}) == true};
  const engine::ScratchFolder scratch(built.file);
  if (built.has_cuda) {
    const auto is_option = [](const std::string& word) { return word.starts_with('-'); };
    const Words nvcc{"nvcc", "-ccbin",
                     *std::prev(std::find_if(compiler.begin() + 1, compiler.end(), is_option))};  // after any launcher
    compile({compiler, host, common, {"-DSHOAL_ENVIRONMENT_HAS_CUDA", "-c", "-o", scratch / "cpu.o"}});
    compile({nvcc,
             words_of(SHOAL_CUDA_FLAGS " -Xcompiler=-fPIC,-fvisibility=hidden -x cu"),
             architectures(),
             common,
             {"-c", "-o", scratch / "gpu.o"}});
    compile({nvcc, {"-shared", "-cudart=shared", scratch / "cpu.o", scratch / "gpu.o", "-o", scratch / "plugin.so"}});
  } else {
    compile({compiler, host, common, {"-shared", "-o", scratch / "plugin.so"}});
  }
  fs::rename(scratch / "plugin.so", built.file);  // a run that has loaded the old one goes on with it
  return built;
}

}  // namespace shoal::detail
