#include "kernels/device/cuda/script.h"

#include <algorithm>
#include <iterator>

namespace shoal::kernels::cuda {

Script fuse_alternating(Script script) {
  const auto run_from = [&](std::size_t first) {
    std::vector<const Command*> run;
    for (const std::vector<Command>& copies : std::span(script).subspan(first)) {
      const Command& command = copies.front();
      if (copies.size() > 1 || command.fork != 0) break;
      if (run.size() >= 2 && command.signature != run[run.size() - 2]->signature) break;
      run.push_back(&command);
    }
    run.resize(run.size() / 2 * 2);
    return run;
  };
  Script fused;
  for (std::size_t node = 0; node < script.size();) {
    const auto& fuse = script[node].front().fuse_alternating;
    const std::vector<const Command*> run = fuse ? run_from(node) : std::vector<const Command*>{};
    const std::size_t end = node + std::max<std::size_t>(run.size(), 1);
    if (std::optional<Command> whole = run.size() > 2 ? fuse(run) : std::nullopt) {
      fused.push_back({std::move(*whole)});
      node = end;
    }
    while (node < end) fused.push_back(std::move(script[node++]));
  }
  return fused;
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
