#include "engine/algorithms/state_dict.h"

namespace shoal::engine {
namespace {

std::string download(kernels::Queue& queue, const char* from, std::size_t size) {
  std::string bytes(size, '\0');
  queue.download(bytes.data(), from, size);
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

void StateDict::add_matrix(const std::string& name, const TensorType& type, char* values, std::size_t stride) {
  if (type.bytes() == 0) return;
  const std::size_t rows = stride > 0 ? type.shape.front() : 1;
  const std::size_t row_bytes = type.bytes() / rows;
  const std::size_t extent = (rows - 1) * stride + row_bytes;
  const auto read = [=, &queue = backend_.queue] {
    const std::string padded = download(queue, values, extent);
    std::string packed;
    for (std::size_t row = 0; row < rows; ++row) packed.append(padded, row * stride, row_bytes);
    return packed;
  };
  const auto write = [=, &queue = backend_.queue](std::string_view packed) {
    std::string padded(extent, '\0');
    for (std::size_t row = 0; row < rows; ++row) packed.copy(&padded[row * stride], row_bytes, row * row_bytes);
    queue.upload(values, padded.data(), extent);
  };
  items_.push_back({name, type, {}, read, write});
}

void StateDict::add_parameters(const std::string& name, float* values, const kernels::ParameterTable& table,
                               kernels::IndexRange range) {
  for (const auto& tensor : table.tensors) {
    if (tensor.offset < range.begin || tensor.offset >= range.end) continue;
    add_matrix(name + "." + tensor.name, TensorType::of<float>(tensor.shape),
               reinterpret_cast<char*>(values + (tensor.offset - range.begin)), tensor.stride * sizeof(float));
  }
}

void StateDict::add_frames(const std::string& name, const TensorType& type, char* values, kernels::IndexRange envs) {
  if (type.bytes() == 0) return;
  const std::size_t frames = type.shape.front();
  const std::size_t size = type.bytes() * envs.size();
  items_.push_back(
      {name, type, envs,
       [=, &queue = backend_.queue] { return transposed(download(queue, values, size), frames, envs.size()); },
       [=, &queue = backend_.queue](std::string_view bytes) {
         queue.upload(values, transposed(bytes, envs.size(), frames).data(), size);
       }});
}

void StateDict::add_from_host(const std::string& name, std::span<double> values) {
  char* bytes = reinterpret_cast<char*>(values.data());
  items_.push_back({name,
                    TensorType::of<double>({std::ssize(values)}),
                    {},
                    [=] { return std::string(bytes, values.size_bytes()); },
                    [=](std::string_view saved) { saved.copy(bytes, values.size_bytes()); }});
}

void StateDict::add_state(Shard& shard) {
  const auto downloaded = std::make_shared<std::vector<int>>();  // once for all fields
  const std::vector<StateSpec>& fields = shard.environment().spec.state;
  for (int index = 0; index < std::ssize(fields); ++index) {
    const StateSpec& field = fields[index];
    const TensorType::Shape shape{field.count, field.components};
    const auto type = field.is_integer ? TensorType::of<int>(shape) : TensorType::of<float>(shape);
    if (type.bytes() == 0) continue;
    const auto read = [&shard, downloaded, index] {
      if (downloaded->empty()) *downloaded = shard.download_state();
      return bytes_of(shard.read_state(*downloaded, index));
    };
    const auto write = [&shard, index](std::string_view bytes) { shard.write_state(index, values_of<int>(bytes)); };
    items_.push_back({"env." + field.name, type, shard.envs(), read, write});
  }
}

}  // namespace shoal::engine
