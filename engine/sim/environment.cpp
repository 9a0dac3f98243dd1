#include "engine/sim/environment.h"

#include <fmt/format.h>

#include "engine/base/wording.h"
#include "engine/sim/declarations.h"
#include "engine/sim/registry.h"

namespace shoal::engine {
namespace {

bool have_same_sizes(const Environment& a, const Environment& b) {
  const auto sizes = [](const Environment& env) {
    return std::tie(env.spec.groups, env.spec.global_state_size, env.shape.entity_count, env.shape.entity_size,
                    env.shape.sparse_threads);
  };
  const auto layout = [](const Region& region) { return std::tie(region.spec, region.lifetime); };
  return sizes(a) == sizes(b) && std::ranges::equal(a.regions, b.regions, {}, layout, layout);
}

/// Names the parameter that changes a size on its own, or else the first that varies.
[[noreturn]] void refuse_sizes(const detail::EnvEntry& entry, Section& section, Construction& construction,
                               const Environment& env, const ParameterValues& final_values) {
  const ParameterValues values = construction.values;
  const auto changes_a_size = [&](const auto& parameter) {
    construction.values = final_values;
    construction.values[parameter.first] = parameter.second;
    return !have_same_sizes(construct(entry, section, construction), env);
  };
  const auto found = std::ranges::find_if(values, changes_a_size);
  section.refuse((found != values.end() ? found : values.begin())->first,
                 "changes the size of the environment's state, observations or actions, so it cannot vary within a "
                 "run; give it one number, or sweep over it");
}

/// `env` has the final values, and then gets an object for each variant.
void add_variants(const detail::EnvEntry& entry, Section& section, Construction& construction, Environment& env) {
  const ParameterValues final_values = construction.values;
  const std::vector<ParameterValues> all = construction.variation.variants();
  if (all.size() == 1) return;
  const std::size_t bytes = env.kernels.object_bytes;
  const auto objects = std::make_shared<std::vector<std::byte>>(all.size() * bytes);
  const auto scripts = static_cast<int>(env.spec.scripts.size());
  const std::vector<const void*> phases = env.hooks.list_phases(env.object.get(), scripts);
  detail::Variants& variants = env.shape.variants;
  std::vector<int> time_limits;
  for (const ParameterValues& values : all) {
    construction.values = values;
    const Environment variant = construct(entry, section, construction);
    if (!have_same_sizes(variant, env)) refuse_sizes(entry, section, construction, env, final_values);
    std::memcpy(objects->data() + time_limits.size() * bytes, variant.object.get(), bytes);
    time_limits.push_back(variant.spec.time_limit);
    variants.share_phases &= env.hooks.list_phases(variant.object.get(), scripts) == phases;
  }
  variants.count = static_cast<int>(all.size());
  variants.draws = construction.variation.draws();
  variants.time_limits = {static_cast<int>(construction.constants.size()), variants.count};
  std::ranges::copy(time_limits, std::back_inserter(construction.constants));
  env.spec.time_limit = env.shape.time_limit = std::ranges::max(time_limits);
  env.shortest_time_limit = std::ranges::min(time_limits);
  env.levels = construction.variation.levels();
  env.object = {objects, objects->data()};
  env.kernels.lanes = 1;
  env.kernels.is_lockstep = false;
  env.kernels.cpu = entry.variants_on_cpu;
}

}  // namespace

int Environment::state_index(const std::string& name) const {
  std::vector<std::string> names;
  for (const StateSpec& state : spec.state) {
    if (state.name == name) return static_cast<int>(names.size());
    names.push_back(state.name);
  }
  throw std::invalid_argument(
      fmt::format("{} has no state named {}; {}", spec.name, quote(name), suggest(name, names)));
}

std::shared_ptr<const Environment> read_environment(Section& section, std::int64_t budget) {
  const detail::EnvEntry& entry = read_entry(section);
  Construction construction{Variation(budget)};
  const auto env = std::make_shared<Environment>(construct(entry, section, construction));
  env->is_built_in = std::ranges::count(built_in_environments(), &entry) > 0;
  if (budget > 0) add_variants(entry, section, construction, *env);
  env->constants = std::move(construction.constants);
  read_start_pool(section, *env);
  return env;
}

}  // namespace shoal::engine

std::vector<shoal::EnvSpec> shoal::environments() {
  using namespace engine;
  std::vector<EnvSpec> specs;
  for (const detail::EnvEntry* entry : known_environments()) {
    Value keys;
    keys.put("name", Value::quoted(entry->name));
    Section::read(&keys, "env", [&](Section& env) { specs.push_back(read_environment(env)->spec); });
  }
  return specs;
}
