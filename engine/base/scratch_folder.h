#pragma once

#include <cstdlib>
#include <filesystem>
#include <system_error>

namespace shoal::engine {

/// Room for the parts of a file that is being made, beside that file and so on its disk. It is removed with them.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& file) {
    std::string pattern = std::filesystem::absolute(file).parent_path() / ".shoal-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), "cannot write beside " + file.string());
    path_ = pattern;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace shoal::engine
