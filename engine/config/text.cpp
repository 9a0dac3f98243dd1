#include "config/text.h"

#include <fmt/format.h>
#include <iconv.h>
#include <shoal/error.h>

#include <memory>

namespace shoal::config {
namespace {

using namespace std::string_view_literals;

/// By YAML's rule: a byte-order mark, or else the zeros of a first character in ASCII. Null for UTF-8.
const char* wide_encoding_of(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\0\0"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.substr(1).starts_with("\0\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\xfe\xff") || bytes[0] == 0) return "UTF-16BE";
  return bytes.starts_with("\xff\xfe") || bytes[1] == 0 ? "UTF-16LE" : nullptr;
}

std::string to_utf8(std::string_view bytes, const char* encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (opened == reinterpret_cast<iconv_t>(-1))
    throw ConfigError(fmt::format("this system cannot convert {}; save it as UTF-8", encoding));
  const std::unique_ptr<void, decltype(&iconv_close)> converter(opened, iconv_close);

  std::string text(bytes.size() / 2 * 3, '\0');
  char* from = const_cast<char*>(bytes.data());  // iconv only reads it
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter.get(), &from, &unread, &to, &room);
  if (unread > 0) throw ConfigError(fmt::format("it is not text, or is damaged {}; save it as UTF-8", encoding));
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  const char* encoding = wide_encoding_of(bytes);
  std::string text = encoding != nullptr ? to_utf8(bytes, encoding) : std::string(bytes);
  std::size_t kept = 0;
  for (std::size_t i = text.starts_with("\ufeff") ? 3 : 0; i < text.size(); ++i) {
    if (text[i] == '\0') throw ConfigError("it is not text; save it as UTF-8");
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
  return text;
}

}  // namespace shoal::config
