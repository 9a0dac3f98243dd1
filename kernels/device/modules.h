// Whatever links to CUDA or to MPI is a module: a shared library beside shoal's own, which is loaded when it is first
// needed. As it loads, it offers its functions, and shoal then finds each offer by its type.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <typeindex>

namespace shoal::kernels {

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

/// The folder of shoal's own library, or empty.
std::filesystem::path own_library_folder();

/// Whether this build has that module.
bool has_module(const std::string& name);
/// Returns why it could not be loaded, or an empty string.
std::string load_module(const std::string& name);

void keep_offer(std::type_index type, std::shared_ptr<const void> offer);
const void* find_offer(std::type_index type);

/// Each type may be offered once. Returns true, to initialise a static variable with.
template <class T>
bool offer(T value) {
  keep_offer(typeid(T), std::make_shared<T>(std::move(value)));
  return true;
}

/// The module that offers it must have been loaded.
template <class T>
const T& offered() {
  return *static_cast<const T*>(find_offer(typeid(T)));
}

}  // namespace shoal::kernels
