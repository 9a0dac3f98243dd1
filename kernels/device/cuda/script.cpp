#include "kernels/device/cuda/script.h"

#include <algorithm>
#include <iterator>

namespace shoal::kernels::cuda {

std::vector<MergedScript> merge(std::vector<Script> scripts) {
  const auto are_alike = [](const std::vector<Command>& a, const std::vector<Command>& b) {
    return a.front().signature == b.front().signature && a.front().branch == b.front().branch &&
           (a.front().fork == 0) == (b.front().fork == 0);
  };
  std::vector<MergedScript> merged;
  for (int source = 0; source < std::ssize(scripts); ++source) {
    Script& script = scripts[source];
    const auto match = std::ranges::find_if(
        merged, [&](const MergedScript& each) { return std::ranges::equal(each.script, script, are_alike); });
    if (match == merged.end()) {
      merged.push_back({std::move(script), {source}});
      continue;
    }
    match->sources.push_back(source);
    for (std::size_t node = 0; node < script.size(); ++node)
      std::ranges::move(script[node], std::back_inserter(match->script[node]));
  }
  return merged;
}

std::vector<std::byte> table_of(std::span<const Command> copies) {
  std::vector<std::byte> table;
  const std::size_t columns = copies.front().columns, size = copies.front().arguments.size() / columns;
  for (std::size_t column = 0; column < columns; ++column) {
    for (const Command& copy : copies)
      std::ranges::copy(std::span(copy.arguments).subspan(column * size, size), std::back_inserter(table));
  }
  return table;
}

}  // namespace shoal::kernels::cuda
