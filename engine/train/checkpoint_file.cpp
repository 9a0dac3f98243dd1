#include "engine/train/checkpoint_file.h"

#include <fmt/format.h>

#include <utility>

#include "engine/algorithms/weights_file.h"
#include "engine/base/hash.h"
#include "engine/base/json.h"
#include "engine/base/scalars.h"
#include "engine/base/wording.h"
#include "engine/settings/settings.h"

namespace shoal::engine {
namespace {

using kernels::IndexRange;
using Item = StateDict::Item;
using Json = nlohmann::json;

constexpr const char* kVersion = "2";
constexpr const char* kChecksum = "~crc32c";  // a name and a type that put it last in the file
constexpr std::int64_t kChecksumBytes = 4;

TensorType with_env_axis(const std::vector<IndexRange>& envs, TensorType type) {
  std::int64_t count = 0;
  for (const IndexRange range : envs) count += range.size();
  type.shape.insert(type.shape.begin(), count);
  return type;
}

std::string to_text(const CheckpointLabel& label) {
  Json json{{"iteration", label.iteration},
            {"config", label.config},
            {"fingerprints", label.fingerprints},
            {"fp32_on_cpu", label.is_fp32_on_cpu}};
  for (const IndexRange range : label.envs) json["envs"].push_back({range.begin, range.end});
  return dump_json(json);
}

int count_within(const Json& number, int least, int most) {
  if (number.is_number_unsigned() && number >= least && number <= most) return number;
  throw ConfigError("its label has a count out of range");
}

CheckpointLabel parse_label(const std::string& text) {
  const Json json = parse_json(text);
  CheckpointLabel label{count_within(json.at("iteration"), 1, std::numeric_limits<int>::max()), json.at("config"), {}};
  label.fingerprints = json.value("fingerprints", label.fingerprints);
  label.is_fp32_on_cpu = json.value("fp32_on_cpu", true);
  for (const Json& range : json.at("envs")) {
    const int begin = count_within(range.at(0), 0, kMaxEnvs);
    label.envs.push_back({begin, count_within(range.at(1), begin + 1, kMaxEnvs)});
  }
  return label;
}

}  // namespace

void write_checkpoint(const Folder& folder, const std::string& name, const CheckpointLabel& label,
                      const std::vector<StateDict>& state_dicts) {
  std::map<std::string, std::vector<const Item*>> parts;  // by name, in the order of the shards
  for (const StateDict& state_dict : state_dicts) {
    for (const Item& item : state_dict.items()) {
      if (item.envs || &state_dict == &state_dicts.front()) parts[item.name].push_back(&item);
    }
  }
  SafetensorsWriter tensors;
  tensors.metadata = {
      {"format", kCheckpointFormat}, {"version", kVersion}, {"label", to_text(label)}, {"policies", label.networks}};
  tensors.metadata.insert(label.remarks.begin(), label.remarks.end());
  for (const auto& [tensor, items] : parts) {
    const Item& first = *items.front();
    tensors.put(tensor, first.envs ? with_env_axis(label.envs, first.type) : first.type,
                [&items = items](const auto& sink) {
                  for (const Item* item : items) sink(item->read());
                });
  }
  std::uint32_t checksum = 0;
  tensors.put(kChecksum, TensorType::of<std::uint8_t>({kChecksumBytes}),
              [&](const auto& sink) { sink(bytes_of(checksum)); });
  folder.replace(name, [&](OutputFile& output) {
    tensors.write([&](std::string_view bytes) {
      checksum = crc32c(bytes, checksum);
      output.write(bytes);
    });
  });
}

CheckpointFile::CheckpointFile(const std::filesystem::path& path) : path_(path), file_(path) {
  try {
    tensors_ = Safetensors::parse(file_.bytes());
    if (tensors_.metadata["format"] != kCheckpointFormat) throw ConfigError("it is no checkpoint of shoal's");
    if (tensors_.metadata["version"] == "1" || tensors_.metadata["version"] == kVersion) {
      label_ = parse_label(tensors_.metadata["label"]);
      if (tensors_.metadata["version"] == "1") upgrade_config_from_version_1(label_.config);
      return;
    }
  } catch (const ConfigError& error) {
    fail(error.what());
  } catch (const Json::exception&) {
    fail("its label is malformed");
  }
  verify();
  throw ConfigError(fmt::format("{} has format version {}, and this shoal reads up to {}; upgrade shoal",
                                path_.string(), quote(tensors_.metadata["version"]), kVersion));
}

void CheckpointFile::verify() {
  verified_ = verified_ || ends_with_checksum(file_.bytes());
  if (!verified_) fail("its checksum does not match");
}

void CheckpointFile::upgrade(int time_limit) {
  if (std::exchange(tensors_.metadata["version"], kVersion) != "1") return;
  const std::int64_t steps = label_.iteration * parse_integer(label_.config["train.rollout_steps"]).value_or(0);
  upgrade_from_version_1(tensors_, steps, time_limit);
}

std::string_view CheckpointFile::shared(const Item& item) const { return find(item.name, item.type); }

void CheckpointFile::copy_envs(const Item& item, std::string& bytes) const {
  std::string_view stored = find(item.name, with_env_axis(label_.envs, item.type));
  const IndexRange wanted = item.envs.value_or(IndexRange{});
  const std::size_t each = item.type.bytes();
  for (const IndexRange held : label_.envs) {
    const IndexRange both{std::max(held.begin, wanted.begin), std::min(held.end, wanted.end)};
    if (both.size() > 0)
      stored.copy(&bytes[(both.begin - wanted.begin) * each], both.size() * each, (both.begin - held.begin) * each);
    stored.remove_prefix(held.size() * each);
  }
}

std::string_view CheckpointFile::find(const std::string& name, const TensorType& type) const {
  try {
    return tensors_.find(name, type);
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("cannot resume from {}: {}; if env.plugin has changed, build it as it was",
                                  path_.string(), error.what()));
  }
}

void CheckpointFile::fail(const std::string& reason) const {
  throw DamagedCheckpoint(fmt::format("{} is damaged: {}", path_.string(), reason));
}

}  // namespace shoal::engine
