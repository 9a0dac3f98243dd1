#include "run/safetensors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "config/wording.h"
#include "run/json.h"

namespace shoal::run {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr std::size_t kLengthBytes = 8;
constexpr std::size_t kMaxHeaderBytes = 16 << 20;
constexpr const char* kMetadata = "__metadata__";

}  // namespace

Safetensors Safetensors::parse(const std::string& bytes) {
  std::uint64_t length = 0;
  if (bytes.size() >= kLengthBytes) std::memcpy(&length, bytes.data(), kLengthBytes);
  if (length == 0 || length > kMaxHeaderBytes || length > bytes.size() - kLengthBytes) {
    throw ConfigError("it is not a safetensors file, or is cut short");
  }
  const std::string_view data = std::string_view(bytes).substr(kLengthBytes + length);
  Safetensors file;
  std::size_t claimed = 0;  // overlapping tensors could otherwise take any amount of memory
  try {
    const nlohmann::json header = parse_json(std::string_view(bytes).substr(kLengthBytes, length));
    for (const auto& [name, entry] : header.items()) {
      if (name == kMetadata) {
        entry.get_to(file.metadata);
        continue;
      }
      const auto [begin, end] = entry.at("data_offsets").get<std::array<std::uint64_t, 2>>();
      if (begin > end || end > data.size() || (claimed += end - begin) > data.size()) {
        throw ConfigError(fmt::format("it is cut short within the tensor {}", config::quote(name)));
      }
      file.tensors_[name] = {entry.at("dtype"), entry.at("shape"), std::string(data.substr(begin, end - begin))};
    }
  } catch (const nlohmann::json::exception&) {
    throw ConfigError("its safetensors header is damaged");
  }
  return file;
}

std::string Safetensors::serialize() const {
  nlohmann::json header{{kMetadata, metadata}};
  std::string data;
  for (const bool wide : {true, false}) {  // doubles first, so that every tensor is aligned
    for (const auto& [name, tensor] : tensors_) {
      if ((tensor.dtype == dtype(0.0)) != wide) continue;
      const std::array offsets{data.size(), data.size() + tensor.bytes.size()};
      header[name] = {{"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", offsets}};
      data += tensor.bytes;
    }
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const std::uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text + data;
}

const std::string& Safetensors::find(const std::string& name, const std::string& dtype, std::size_t item_bytes,
                                     const Shape& shape) const {
  std::size_t bytes = item_bytes;
  for (const std::int64_t extent : shape) bytes *= extent;
  const auto found = tensors_.find(name);
  if (found == tensors_.end() || found->second.dtype != dtype || found->second.shape != shape ||
      found->second.bytes.size() != bytes) {
    throw ConfigError(fmt::format("it lacks a tensor {} of {} with shape [{}]", name, dtype, fmt::join(shape, ", ")));
  }
  return found->second.bytes;
}

}  // namespace shoal::run
