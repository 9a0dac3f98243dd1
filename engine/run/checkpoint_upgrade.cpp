#include "run/checkpoint_upgrade.h"

#include <shoal/fields.h>

namespace shoal::run {
namespace {

using Tensor = Safetensors::Tensor;

/// A sum had only its two middle digits, so the others are 0.
void widen_sum(Safetensors& checkpoint, const std::string& name, const Tensor& whole) {
  const auto add = [&](const char* suffix, int digits) {
    checkpoint.put(name + suffix, TensorType::of<int>({whole.shape[0], whole.shape[1], digits}),
                   std::string(whole.bytes.size() * digits, '\0'));
  };
  add(".below", Sum::kWholePlace - 1);
  add(".above", Sum::kWords - Sum::kWholePlace - 1);
}

/// An episode in progress was a float for its return and an integer for its steps.
void widen_episodes(Safetensors& checkpoint, const std::string& name, const Tensor& episodes) {
  struct Episode {
    float reward;
    int steps;
  };
  std::vector<double> wide;
  for (const Episode episode : values_of<Episode>(episodes.bytes))
    wide.insert(wide.end(), {episode.reward, static_cast<double>(episode.steps)});
  checkpoint.put(name, TensorType::of<double>(episodes.shape), bytes_of(wide));
}

}  // namespace

void upgrade_from_version_1(Safetensors& checkpoint) {
  constexpr std::string_view kWhole = ".whole";
  for (const auto& [name, tensor] : std::map(checkpoint.tensors())) {
    if (name.starts_with("env.") && name.ends_with(kWhole) && tensor.shape.size() == 3)
      widen_sum(checkpoint, name.substr(0, name.size() - kWhole.size()), tensor);
    if (name.starts_with("policies.") && name.ends_with(".episodes")) widen_episodes(checkpoint, name, tensor);
  }
}

}  // namespace shoal::run
