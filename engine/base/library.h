#pragma once

#include <filesystem>

#include "kernels/device/modules.h"

namespace shoal::engine {

using kernels::Library;

/// Whether a library's ELF headers describe more bytes than its file holds. The loader would map those bytes, and the
/// process would die on touching them. False for a file that is not a native ELF file, which the loader refuses.
bool is_cut_short(const std::filesystem::path& library);

/// Whether the file belongs to this process's user, or to root.
bool has_trusted_owner(const std::filesystem::path& file);

/// Where shoal keeps its configs and its headers. They are found from its library, so an installation can be moved.
std::filesystem::path shipped_configs_folder();
std::filesystem::path shipped_headers_folder();
/// Only a wheel has fonts.
std::filesystem::path shipped_fonts_folder();

}  // namespace shoal::engine
