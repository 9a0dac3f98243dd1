#include "learn/inventory.h"

#include "learn/weights.h"

namespace shoal::learn {
namespace {

std::string download(kernels::Backend& backend, const char* from, std::size_t size) {
  std::string bytes(size, '\0');
  backend.download(bytes.data(), from, size);
  return bytes;
}

/// [rows][columns][piece] becomes [columns][rows][piece].
std::string transposed(std::string_view from, std::size_t rows, std::size_t columns) {
  const std::size_t piece = from.size() / rows / columns;
  std::string to(from.size(), '\0');
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < columns; ++column)
      from.copy(&to[(column * rows + row) * piece], piece, (row * columns + column) * piece);
  }
  return to;
}

}  // namespace

void Inventory::add_matrix(const std::string& name, const run::TensorType& type, char* values, std::size_t stride) {
  if (type.bytes() == 0) return;
  const std::size_t rows = stride > 0 ? type.shape.front() : 1;
  const std::size_t row_bytes = type.bytes() / rows;
  const std::size_t extent = (rows - 1) * stride + row_bytes;
  const auto read = [=, &backend = backend_] {
    const std::string padded = download(backend, values, extent);
    std::string packed;
    for (std::size_t row = 0; row < rows; ++row) packed.append(padded, row * stride, row_bytes);
    return packed;
  };
  const auto write = [=, &backend = backend_](std::string_view packed) {
    std::string padded(extent, '\0');
    for (std::size_t row = 0; row < rows; ++row) packed.copy(&padded[row * stride], row_bytes, row * row_bytes);
    backend.upload(values, padded.data(), extent);
  };
  items_.push_back({name, type, {}, read, write});
}

void Inventory::add_parameters(const std::string& name, float* values, const kernels::NetworkShape& shape,
                               kernels::IndexRange range) {
  for (const TensorPlace& tensor : tensors_of(shape)) {
    if (tensor.offset < range.begin || tensor.offset >= range.end) continue;
    add_matrix(name + "." + tensor.name, run::TensorType::of<float>(tensor.shape),
               reinterpret_cast<char*>(values + (tensor.offset - range.begin)), tensor.stride * sizeof(float));
  }
}

void Inventory::add_layers(const std::string& name, const run::TensorType& type, char* values,
                           kernels::IndexRange envs) {
  if (type.bytes() == 0) return;
  const std::size_t layers = type.shape.front();
  const std::size_t size = type.bytes() * envs.size();
  items_.push_back(
      {name, type, envs,
       [=, &backend = backend_] { return transposed(download(backend, values, size), layers, envs.size()); },
       [=, &backend = backend_](std::string_view bytes) {
         backend.upload(values, transposed(bytes, envs.size(), layers).data(), size);
       }});
}

void Inventory::add_state(sim::Shard& shard) {
  const auto downloaded = std::make_shared<std::vector<int>>();  // once for all fields
  const std::vector<StateSpec>& fields = shard.environment().spec.state;
  for (int index = 0; index < std::ssize(fields); ++index) {
    const StateSpec& field = fields[index];
    const run::TensorType::Shape shape{field.count, field.components};
    const auto type = field.is_integer ? run::TensorType::of<int>(shape) : run::TensorType::of<float>(shape);
    if (type.bytes() == 0) continue;
    const auto read = [&shard, downloaded, index] {
      if (downloaded->empty()) *downloaded = shard.download_state();
      return run::bytes_of(shard.read_state(*downloaded, index));
    };
    const auto write = [&shard, index](std::string_view bytes) {
      shard.write_state(index, run::values_of<int>(bytes));
    };
    items_.push_back({"env." + field.name, type, shard.envs(), read, write});
  }
}

}  // namespace shoal::learn
