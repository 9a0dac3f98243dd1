// A file is a sequence of TFRecords, each holding an Event.
#include "engine/train/event_file.h"

#include <fmt/format.h>

#include <chrono>
#include <set>

#include "engine/base/bytes.h"
#include "engine/base/hash.h"
#include "engine/base/protobuf.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;
using protobuf::field;
using protobuf::varint;
using enum protobuf::WireType;

constexpr std::string_view kPrefix = "events.out.tfevents.";
constexpr std::string_view kSuffix = ".shoal";

enum EventField { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7 };
constexpr int kSummaryValue = 1, kValueTag = 1, kValueNumber = 2, kSessionStatus = 1, kSessionStart = 1;

// A record: its length, a checksum, the event, a checksum. An event here starts with its time, then its step.
constexpr std::size_t kEventOffset = 12;
constexpr std::size_t kFramingBytes = 16;
constexpr std::size_t kStepOffset = 10;

std::uint64_t read_varint(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(bytes.size(), 9); ++i) {
    value |= std::uint64_t{bytes[i] & 0x7fU} << 7 * i;
    if ((bytes[i] & 0x80) == 0) break;
  }
  return value;
}

std::string with_checksum(std::string_view bytes) {
  return std::string(bytes) + bytes_of(std::rotr(crc32c(bytes), 15) + 0xa282ead8U);
}

/// The length in bytes of the complete records up to and including `step`.
std::size_t length_through(const fs::path& path, std::uint64_t step) {
  const MappedFile file(path);
  std::string_view rest = file.bytes();
  while (rest.size() > kFramingBytes + kStepOffset) {
    const auto length = value_at<std::uint64_t>(rest);
    if (length <= kStepOffset || length > rest.size() - kFramingBytes) break;
    if (read_varint(rest.substr(kEventOffset + kStepOffset)) > step) break;
    rest.remove_prefix(length + kFramingBytes);
  }
  return file.bytes().size() - rest.size();
}

/// The oldest first.
std::set<fs::path> event_files(const fs::path& folder) {
  std::set<fs::path> files;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (path.filename().string().starts_with(kPrefix) && path.extension() == kSuffix) files.insert(path);
  }
  return files;
}

/// Discards the events after `step`, and returns the name for the next file.
std::string make_room(const Folder& folder, std::int64_t step) {
  EventFile::discard_after(folder, step);
  // TensorBoard reads the files in the order of their names.
  const auto now = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  return fmt::format("{}{}.{:06}{}", kPrefix, now / 1'000'000, now % 1'000'000, kSuffix);
}

}  // namespace

EventFile::EventFile(const Folder& folder, std::int64_t step) : file_(folder, make_room(folder, step)) {
  // On this session start, a TensorBoard that has already read later steps discards them.
  add_event(step + 1, field(kFileVersion, kDelimited, "brain.Event:2"));
  add_event(step + 1, field(kSessionLog, kDelimited, field(kSessionStatus, kVarint, varint(kSessionStart))));
}

void EventFile::discard_after(const Folder& folder, std::int64_t step) {
  for (const fs::path& path : event_files(folder.path())) {
    const std::size_t kept = length_through(path, step);
    kept > 0 ? OutputFile(folder, path.filename(), OutputFile::kAppend).truncate(kept) : folder.remove(path.filename());
  }
}

std::string EventFile::first_in(const fs::path& folder) {
  const std::set<fs::path> files = event_files(folder);
  return files.empty() ? "" : files.begin()->filename();
}

void EventFile::add(std::int64_t step, const Scalars& scalars) {
  std::string summary;
  for (const auto& [tag, value] : scalars) {
    const std::string number = field(kValueNumber, kFixed32, bytes_of(static_cast<float>(value)));
    summary += field(kSummaryValue, kDelimited, field(kValueTag, kDelimited, tag) + number);
  }
  add_event(step, field(kSummary, kDelimited, summary));
}

void EventFile::add_event(std::int64_t step, const std::string& content) {
  const double now = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  const std::string event = field(kWallTime, kFixed64, bytes_of(now)) + field(kStep, kVarint, varint(step)) + content;
  file_.write(with_checksum(bytes_of(std::uint64_t{event.size()})) + with_checksum(event));
}

}  // namespace shoal::engine
