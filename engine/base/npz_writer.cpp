#include "engine/base/npz_writer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zip.h>

#include <fstream>

namespace shoal::engine {

std::string NpzWriter::Array::header() const {
  constexpr std::size_t kAlignment = 64;
  constexpr std::string_view kMagic("\x93NUMPY\x01\x00", 8);
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({:19}, {})}}", dtype, rows,
                                 fmt::join(row_shape, ", "));
  text.append(kAlignment - 1 - (kMagic.size() + 2 + text.size()) % kAlignment, ' ').push_back('\n');
  return fmt::format("{}{}{}{}", kMagic, static_cast<char>(text.size() & 255), static_cast<char>(text.size() >> 8),
                     text);
}

int NpzWriter::add(const std::string& name, const std::string& dtype, const std::vector<int>& row_shape) {
  const auto number = static_cast<int>(arrays_.size());
  Array& array = arrays_.emplace_back(name, dtype, row_shape, scratch_ / std::to_string(number));
  array.part.write(array.header());
  return number;
}

void NpzWriter::finish() {
  const std::filesystem::path whole = scratch_ / "whole";
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(whole.c_str(), ZIP_CREATE, nullptr), zip_discard);
  const auto expect = [&](bool holds) {
    if (holds) return;
    throw std::runtime_error(
        fmt::format("cannot write {}: {}", file_.string(), archive ? zip_strerror(archive.get()) : "out of memory"));
  };
  expect(archive != nullptr);
  for (const Array& array : arrays_) {
    expect(
        (std::fstream(array.path, std::ios::in | std::ios::out | std::ios::binary) << array.header()).flush().good());
    zip_source_t* source = zip_source_file(archive.get(), array.path.c_str(), 0, -1);
    const zip_int64_t index =
        source != nullptr ? zip_file_add(archive.get(), (array.name + ".npy").c_str(), source, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0) zip_source_free(source);
    expect(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  expect(zip_close(archive.get()) == 0);
  std::ignore = archive.release();
  std::filesystem::rename(whole, file_);
}

}  // namespace shoal::engine
