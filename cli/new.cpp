// `shoal new` and `shoal build`.
#include <shoal/detail/installation.h>

#include <boost/algorithm/string/replace.hpp>
#include <fstream>

#include "commands.h"
#include "embedded.h"
#include "output.h"
#include "signals.h"

namespace shoal::cli {
namespace {

namespace fs = std::filesystem;

/// The name becomes a CMake target, a file's name and a YAML value.
bool is_project_name(const std::string& name) {
  const auto is_letter = [](char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; };
  const auto is_allowed = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_' || c == '-'; };
  return !name.empty() && name.size() <= 64 && is_letter(name.front()) && std::ranges::all_of(name, is_allowed);
}

/// This program's build tree, or the prefix that it is installed in, quoted for CMake.
std::string package_hint() {
  const fs::path folder = fs::canonical("/proc/self/exe").parent_path();
  std::string quoted = "\"";
  for (const char c : (fs::exists(folder / "shoal-config.cmake") ? folder : folder.parent_path()).string()) {
    quoted += std::string_view("\\\"$;").find(c) != std::string::npos ? std::string{'\\', c} : std::string{c};
  }
  return quoted + "\"";
}

fs::path source_in(const fs::path& place) {
  if (fs::is_regular_file(place) && place.extension() == ".cpp") return place;
  if (!fs::is_directory(place))
    throw ConfigError(fmt::format("{} is neither a .cpp file nor a folder", place.string()));
  std::vector<fs::path> sources;
  std::ranges::copy_if(fs::directory_iterator(place), std::back_inserter(sources), [](const fs::path& file) {
    return file.extension() == ".cpp" && !file.filename().string().starts_with('.');  // as an editor's copies do
  });
  if (sources.size() == 1) return sources.front().lexically_normal();
  throw ConfigError(fmt::format("{} holds {} .cpp files; name the environment's, or start one with `shoal new`",
                                fs::absolute(place).lexically_normal().string(), sources.size()));
}

}  // namespace

int run_build(const Arguments& arguments) {
  catch_stop_signals();  // Ctrl-C then ends the compiler, and its files are removed
  const auto [file, has_cuda] =
      detail::build_plugin(source_in(arguments.target.empty() ? "." : arguments.target), !arguments.cpu_only);
  if (arguments.json) {
    print_json({{"file", file.string()}, {"cuda", has_cuda}});
  } else {
    print("Built {} for the CPU{}\n", printable_path(file),
          has_cuda             ? " and for GPUs"
          : arguments.cpu_only ? ""
                               : "; for a GPU, it needs nvcc on PATH and a shoal with CUDA");
  }
  return 0;
}

int run_new(const Arguments& arguments) {
  const fs::path folder = (fs::path(arguments.target) / "").parent_path();
  const std::string name = folder.filename().string();
  if (!is_project_name(name)) {
    throw ConfigError(fmt::format(
        "'{}' cannot name an environment; start with a letter, and use up to 64 ASCII letters, digits, _ and -", name));
  }
  if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
    throw ConfigError(fmt::format("{} exists already; choose another name", folder.string()));
  }
  const bool created = fs::create_directories(folder);
  std::vector<fs::path> written;
  const auto write = [&](const std::string& file, std::string text) {
    std::ofstream stream(written.emplace_back(folder / file));
    boost::replace_all(text, "%NAME%", name);
    stream << boost::replace_all_copy(text, "%PACKAGE%", package_hint()) << std::flush;
    if (stream) return;
    const int error = errno;
    if (created) written.push_back(folder);
    for (const fs::path& path : written) fs::remove(path);
    throw std::system_error(error, std::generic_category(), "cannot write " + (folder / file).string());
  };
  write(name + ".cpp", embedded::environment_cpp);
  write("CMakeLists.txt", embedded::CMakeLists_txt_in);
  write("config.yaml", embedded::config_yaml);
  write(".gitignore", "/build/\n/runs/\n/%NAME%.so\n");

  if (arguments.json) {
    print_json({{"name", name}, {"folder", folder.string()}});
  } else {
    print(
        "Wrote {0}/, with its environment in {1}.cpp. Next:\n  cd {2}\n  shoal build\n"
        "  shoal check config.yaml\n  shoal train config.yaml\n",
        printable_path(folder), name, shell_word(folder));
  }
  return 0;
}

}  // namespace shoal::cli
