#include "engine/base/text.h"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/stringbuffer.h>
#include <shoal/error.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

namespace shoal::engine {

std::string decode_text(std::string_view bytes) {
  using namespace rapidjson;
  MemoryStream source(bytes.data(), bytes.size());
  AutoUTFInputStream<unsigned, MemoryStream> input(source);
  StringBuffer utf8;
  const bool is_wide = input.GetType() != kUTF8;  // other text stays as it is, since a comment may be in any code page
  bool is_sound = true;
  while (is_wide && is_sound && input.Peek() != 0)
    is_sound = Transcoder<AutoUTF<unsigned>, UTF8<>>::Transcode(input, utf8);
  std::string text = is_wide ? utf8.GetString() : std::string(bytes.substr(input.HasBOM() ? 3 : 0));
  if (!is_sound || text.find('\0') != std::string::npos ||
      (is_wide && (input.Tell() < bytes.size() || bytes.size() % 2 != 0)))
    throw ConfigError("it is not text, or is damaged; save it as UTF-8");
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace shoal::engine
