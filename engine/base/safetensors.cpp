#include "engine/base/safetensors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/base/json.h"
#include "engine/base/wording.h"

namespace shoal::engine {
namespace {

constexpr std::size_t kLengthBytes = 8;
constexpr std::size_t kMaxHeaderBytes = 16 << 20;
constexpr const char* kMetadata = "__metadata__";

bool are_counts(const nlohmann::json& list) {
  return list.is_array() && std::ranges::all_of(list, &nlohmann::json::is_number_unsigned);
}

}  // namespace

std::size_t TensorType::bytes() const {
  std::size_t total = item_bytes;
  for (const std::int64_t extent : shape) total *= extent;
  return total;
}

Safetensors Safetensors::parse(std::string_view bytes) {
  const std::uint64_t length = bytes.size() >= kLengthBytes ? value_at<std::uint64_t>(bytes) : 0;
  if (length == 0 || length > kMaxHeaderBytes || length > bytes.size() - kLengthBytes) {
    throw ConfigError("it is not a safetensors file, or is cut short");
  }
  const std::string_view data = bytes.substr(kLengthBytes + length);
  Safetensors file;
  std::size_t claimed = 0;  // copies of overlapping tensors could otherwise take any amount of memory
  try {
    const nlohmann::json header = parse_json(bytes.substr(kLengthBytes, length));
    for (const auto& [name, entry] : header.items()) {
      if (name == kMetadata) {
        entry.get_to(file.metadata);
        continue;
      }
      if (!are_counts(entry.at("data_offsets")) || !are_counts(entry.at("shape")))
        throw ConfigError(fmt::format("the place or shape of its tensor {} is damaged", quote(name)));
      const auto [begin, end] = entry.at("data_offsets").get<std::array<std::uint64_t, 2>>();
      if (begin > end || end > data.size() || claimed + (end - begin) > data.size()) {
        throw ConfigError(fmt::format("it is cut short within the tensor {}", quote(name)));
      }
      claimed += end - begin;
      file.tensors_[name] = {entry.at("dtype"), entry.at("shape"), data.substr(begin, end - begin)};
    }
  } catch (const nlohmann::json::exception&) {
    throw ConfigError("its safetensors header is damaged");
  }
  return file;
}

std::string_view Safetensors::find(const std::string& name, const TensorType& type) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end() || found->second.dtype != type.dtype || found->second.shape != type.shape ||
      found->second.bytes.size() != type.bytes()) {
    throw ConfigError(
        fmt::format("it lacks a tensor {} of {} with shape [{}]", name, type.dtype, fmt::join(type.shape, ", ")));
  }
  return found->second.bytes;
}

void SafetensorsWriter::write(const Sink& sink) const {
  nlohmann::json header{{kMetadata, metadata}};
  std::vector<const Tensor*> order;
  std::size_t end = 0;
  for (const std::size_t item_bytes : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : tensors_) {
      if (tensor.type.item_bytes != item_bytes) continue;
      const std::array offsets{end, end + tensor.type.bytes()};
      header[name] = {{"dtype", tensor.type.dtype}, {"shape", tensor.type.shape}, {"data_offsets", offsets}};
      end = offsets.back();
      order.push_back(&tensor);
    }
  }
  std::string text = dump_json(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  sink(bytes_of(std::uint64_t{text.size()}) + text);
  for (const Tensor* tensor : order) tensor->produce(sink);
}

std::string SafetensorsWriter::serialize() const {
  std::string file;
  write([&](std::string_view bytes) { file += bytes; });
  return file;
}

}  // namespace shoal::engine
