#pragma once

#include <filesystem>
#include <string>

namespace shoal::engine {

/// A shared library, which stays loaded for as long as the process lives.
class Library {
 public:
  /// `name` is a path, or a file's name for the loader to search for.
  explicit Library(const std::string& name);

  /// Why it could not be loaded, or empty.
  const std::string& problem() const { return problem_; }
  /// Null if the library lacks the symbol.
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  void* handle_;
  std::string problem_;
};

/// Whether a library's ELF headers describe more bytes than its file holds. The loader would map those bytes, and the
/// process would die on touching them. False for a file that is not a native ELF file, which the loader refuses.
bool is_cut_short(const std::filesystem::path& library);

/// Whether the file belongs to this process's user, or to root.
bool has_trusted_owner(const std::filesystem::path& file);

/// The folder of shoal's own library, or empty.
std::filesystem::path own_library_folder();

}  // namespace shoal::engine
