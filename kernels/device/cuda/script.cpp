#include "kernels/device/cuda/script.h"

#include <algorithm>
#include <iterator>

namespace shoal::kernels::cuda {

Script join_rounds(Script script) {
  const auto turns_from = [&](std::size_t first) {
    std::vector<const Command*> turns;
    for (const std::vector<Command>& copies : std::span(script).subspan(first)) {
      const Command& command = copies.front();
      if (copies.size() > 1 || command.fork != 0) break;
      if (turns.size() >= 2 && command.signature != turns[turns.size() - 2]->signature) break;
      turns.push_back(&command);
    }
    turns.resize(turns.size() / 2 * 2);
    return turns;
  };
  Script joined;
  for (std::size_t node = 0; node < script.size();) {
    const auto& join = script[node].front().join_rounds;
    const std::vector<const Command*> turns = join ? turns_from(node) : std::vector<const Command*>{};
    const std::size_t end = node + std::max<std::size_t>(turns.size(), 1);
    if (std::optional<Command> whole = turns.size() > 2 ? join(turns) : std::nullopt) {
      joined.push_back({std::move(*whole)});
      node = end;
    }
    while (node < end) joined.push_back(std::move(script[node++]));
  }
  return joined;
}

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
