#include "engine/base/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <shoal/error.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace shoal::engine {

std::string read_file(const std::filesystem::path& path, std::size_t limit) {
  const auto refuse = [&](const std::string& reason) {
    throw ConfigError(fmt::format("cannot read {}: {}", path.string(), reason));
  };
  const auto close = [](std::FILE* file) { static_cast<void>(std::fclose(file)); };  // nothing was written
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  if (!file) refuse(std::generic_category().message(errno));

  const std::string too_large = fmt::format("it is larger than the limit of {} MB", limit >> 20);
  std::error_code has_no_size;
  if (std::filesystem::file_size(path, has_no_size) > limit && !has_no_size) refuse(too_large);
  std::string contents;
  std::array<char, 1 << 16> block{};
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    contents.append(block.data(), count);
    if (contents.size() > limit) refuse(too_large);
  }
  if (std::ferror(file.get()) != 0) refuse(std::generic_category().message(errno));
  return contents;
}

bool create_folder(const std::filesystem::path& path) {
  std::error_code error;
  const bool created = std::filesystem::create_directories(path, error);
  if (error) throw std::system_error(error, "cannot create " + path.string());
  return created;
}

MappedFile::MappedFile(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);  // a pipe would wait for a writer
  struct stat status {};
  const bool opened = descriptor >= 0 && ::fstat(descriptor, &status) == 0;
  size_ = status.st_size;
  if (size_ > 0) start_ = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor, 0);
  const int error = errno;
  if (descriptor >= 0) ::close(descriptor);
  if (!opened || start_ == MAP_FAILED)
    throw std::system_error(error, std::generic_category(), "cannot read " + path.string());
}

MappedFile::~MappedFile() {
  if (size_ > 0) ::munmap(start_, size_);
}

std::string decode_text(std::string_view bytes) {
  using namespace rapidjson;
  MemoryStream source(bytes.data(), bytes.size());
  AutoUTFInputStream<unsigned, MemoryStream> input(source);
  struct {
    void Put(char byte) { text += byte; }
    std::string text;
  } utf8;                                         // RapidJSON's own buffer adds an offset to a null pointer
  const bool is_wide = input.GetType() != kUTF8;  // other text stays as it is, since a comment may be in any code page
  bool is_sound = true;
  while (is_wide && is_sound && input.Peek() != 0)
    is_sound = Transcoder<AutoUTF<unsigned>, UTF8<>>::Transcode(input, utf8);
  std::string text = is_wide ? std::move(utf8.text) : std::string(bytes.substr(input.HasBOM() ? 3 : 0));
  if (!is_sound || text.find('\0') != std::string::npos ||
      (is_wide && (input.Tell() < bytes.size() || bytes.size() % 2 != 0)))
    throw ConfigError("it is not text, or is damaged; save it as UTF-8");
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace shoal::engine
