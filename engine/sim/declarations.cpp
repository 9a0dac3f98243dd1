#include "engine/sim/declarations.h"

#include <fmt/format.h>
#include <shoal/detail/grid.h>
#include <shoal/detail/ranking.h>
#include <shoal/error.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "engine/base/hash.h"
#include "engine/base/scalars.h"
#include "engine/base/table_file.h"
#include "engine/base/wording.h"
#include "kernels/sim/actions.h"
#include "kernels/sim/entity_sets.h"

namespace shoal::engine {
namespace {

constexpr std::int64_t kMaxAgents = 1 << 24;  // what a random stream's key has room for
constexpr std::int64_t kMaxWords = 1 << 30;
constexpr int kMaxValues = 1 << 24;  // in one observation, action or head
constexpr int kMaxMetricEntries = 1 << 16;

bool has_named(const auto& items, const std::string& name) {
  return std::any_of(items.begin(), items.end(), [&](const auto& item) { return item.name == name; });
}

bool is_size(int size) { return size > 0 && size <= kMaxValues; }

bool is_well_formed(const ActionSpace& actions) {
  const auto is_range = [](float low, float high) { return low < high && std::isfinite(high - low); };
  return std::ranges::equal(actions.low, actions.high, is_range) &&
         actions == ActionSpace::mixed(actions.choices, actions.low, actions.high)
                        .with_mask(actions.masked && !actions.choices.empty());
}

/// Takes an environment's declarations, and lays out its state.
class Declarations final : public Setup {
 public:
  Declarations(Section& section, Environment& env, Construction& construction)
      : section_(section), env_(env), spec_(env.spec), construction_(construction) {}

  int integer(const std::string& name, int fallback, Range<int> range, const std::string& help) override {
    expect(fallback >= range.low && fallback <= range.high, "a default outside the range of " + name);
    declare({name, describe(Range<std::int64_t>{range.low, range.high}), std::to_string(fallback), help});
    const std::optional<double> value = varying(name, {1.0 * range.low, 1.0 * range.high}, true);
    return value ? static_cast<int>(std::clamp<double>(*value, range.low, range.high))
                 : section_.integer(name, fallback, range);
  }

  float real(const std::string& name, float fallback, Range<float> range, const std::string& help) override {
    expect(fallback >= range.low && fallback <= range.high && std::isfinite(fallback),
           "a default outside the range of " + name);
    declare({name, describe(range), format_real(fallback), help});
    const std::optional<double> value = varying(name, {range.low, range.high}, false);
    return value ? static_cast<float>(*value) : section_.real(name, fallback, range);
  }

  bool flag(const std::string& name, bool fallback, const std::string& help) override {
    declare({name, "true or false", fallback ? "true" : "false", help});
    return section_.flag(name, fallback);
  }

  int choice(const std::string& name, int fallback, const std::vector<std::string>& options,
             const std::string& help) override {
    expect(fallback >= 0 && fallback < std::ssize(options), "a default outside the options of " + name);
    for (const std::string& option : options)
      expect(option == lower_case(option), "the option " + option + " with capitals");
    declare({name, list_words(options), options[fallback], help});
    return section_.choice(name, fallback, options);
  }

  std::vector<float> reals(const std::string& name, int count, Range<float> range, const std::string& help) override {
    declare({name, fmt::format("a list of {}, each {}", count, describe(range)), "none", help});
    return section_.reals(name, count, range);
  }

  Matrix matrix(const std::string& name, const std::string& help, std::vector<float>* values) override {
    declare({name, "a list of rows of numbers, or the path of such a table as text or .npy", "none", help});
    const Value* given = section_.find(name);
    const auto [entry, is_new] = construction_.matrices.try_emplace(name);
    NumberTable& numbers = entry->second;
    if (is_new)
      numbers =
          given != nullptr && given->kind == Value::Kind::kList ? section_.rows_of_reals(name) : table_from_file(name);
    if (values != nullptr) *values = numbers.values;
    return {table(numbers.values), numbers.rows, numbers.columns};
  }

  std::vector<std::string> text_rows(const std::string& name, const std::string& fallback,
                                     const std::string& help) override {
    declare({name, "rows of text", fallback, help});
    return section_.text_rows(name, fallback);
  }

  NumberTable table_from_file(const std::string& name) {
    const std::filesystem::path file = section_.path(name);
    NumberTable numbers;
    try {
      if (!file.empty()) numbers = read_table_file(file);
    } catch (const ConfigError& error) {
      section_.refuse(name, std::string("failed: ") + error.what());
    }
    if (!file.empty()) env_.file_hashes[name] = hash_values<float>(numbers.values, numbers.columns);
    return numbers;
  }

  void derived_defaults(const std::vector<std::string>& names) override {
    for (const std::string& name : names) {
      expect(has_named(spec_.parameters, name), fmt::format("a derived default for {}, which is no parameter", name));
      if (!section_.has(name)) section_.record(name, {});
    }
  }

  void require(bool holds, const std::string& name, const std::string& requirement) override {
    section_.require(holds, name, requirement);
  }

  int group(const std::string& name, const std::vector<int>& shape, const ActionSpace& actions) override {
    const int observation_size =
        std::accumulate(shape.begin(), shape.end(), shape.empty() ? 0 : 1, [](std::int64_t size, int extent) {
          return static_cast<int>(std::clamp<std::int64_t>(size * extent, 0, kMaxValues + 1));
        });
    expect(is_name(name), fmt::format("a group {}, which is not ASCII letters, digits, _ and -", quote(name)));
    expect(!has_named(spec_.groups, name), "two groups named " + name);
    expect(spec_.groups.size() < detail::kMaxGroups, fmt::format("more than {} groups", detail::kMaxGroups));
    expect(actions.choices.size() <= detail::kMaxHeads, fmt::format("more than {} action heads", detail::kMaxHeads));
    expect(is_size(observation_size) && is_size(actions.size) && std::ranges::all_of(actions.choices, is_size),
           "an observation, action or head that is empty, or of over 2^24 values");
    expect(is_well_formed(actions), "a mask without choices, or a continuous value without a finite range");
    spec_.groups.push_back({name, {}, observation_size, actions, shape, env_.kernels.observation_type});
    env_.shape.largest_observation = std::max(env_.shape.largest_observation, observation_size);
    if (actions.masked)
      env_.shape.largest_mask = std::max(env_.shape.largest_mask, kernels::heads_of(actions.choices).total);
    return static_cast<int>(spec_.groups.size()) - 1;
  }

  void add_agents(int group, int count) override {
    expect(env_.regions.empty(), "agents after some of its state; add all agents first");
    expect(count >= 0 && count <= kMaxAgents - spec_.agents, fmt::format("more than {} agents", kMaxAgents));
    std::vector<int>& members = declared(group, "agents").agents;
    for (int i = 0; i < count; ++i) {
      seats_.push_back(static_cast<int>(members.size()) * detail::kMaxGroups + group);
      members.push_back(spec_.agents++);
    }
  }

  void turns(int group, int deciders) override {
    expect(deciders > 0, "turns in which no agent decides");
    declared(group, "turns").deciders = deciders;
  }

  void entity_set(int group, const EntitySet& entities) override {
    GroupSpec& own = declared(group, "an entity set");
    own.entity_sets.push_back(entities);
    expect(
        kernels::fit_in(own.entity_sets, own.observation_size),
        fmt::format("more than {} entity sets, or ones that overlap, are out of order or do not fit in the observation",
                    detail::kMaxEntitySets));
  }

  void time_limit(int steps) override { spec_.time_limit = steps; }

  void global_state(int size) override {
    expect(size == 0 || is_size(size), "a global state of over 2^24 values");
    spec_.global_state_size = size;
  }

  void observed_entities(int count, int size) override {
    expect(count >= 0 && count <= detail::kMaxEntities && is_size(size),
           fmt::format("observed entities that are empty, or more than {}", detail::kMaxEntities));
    env_.shape.entity_count = count;
    env_.shape.entity_size = size;
  }

  void sparse_observations(int threads) override {
    expect(threads > 0 && threads <= detail::kMaxSimThreads,
           fmt::format("sparse observations by no threads, or by more than {}", detail::kMaxSimThreads));
    env_.shape.sparse_threads = threads;
  }

  using Setup::metric_vector;
  MetricVector metric_vector(const std::string& name, int count, const std::string& help) override {
    expect(count > 0 && count <= kMaxMetricEntries,
           fmt::format("a metric {} of no entries, or of more than {}", quote(name), kMaxMetricEntries));
    std::vector<std::string> labels(count);
    for (int entry = 0; entry < count; ++entry) labels[entry] = std::to_string(entry);
    return metric_vector(name, labels, help);
  }

  MetricVector metric_per_group(const std::string& name, const std::string& help) override {
    std::vector<std::string> labels(spec_.groups.size());
    std::ranges::transform(spec_.groups, labels.begin(), &GroupSpec::name);
    return metric_vector(name, labels, help);
  }

  Script script(const std::string& name, const std::vector<int>& groups, const std::string& help) override {
    expect(is_name(name), fmt::format("a script {}, which is not ASCII letters, digits, _ and -", quote(name)));
    expect(!has_named(spec_.scripts, name), "two scripts named " + name);
    for (const int group : groups) declared(group, "a script");
    spec_.scripts.push_back({name, help, groups});
    return {static_cast<int>(spec_.scripts.size()) - 1};
  }

  Ranking ranking(const std::string& name, int count) override {
    const bool sorts = count > detail::kMostPairwiseRanks;
    return {per_entity<float>(name + ".values", count, kScratch), per_entity<int>(name + ".ranks", count, kScratch),
            per_entity<int>(name + ".order", count, kScratch),
            per_entity<int>(name + ".spare", sorts ? count : 0, kScratch),
            per_entity<int>(name + ".counters", sorts ? detail::RadixPlan::most_counters(count) : 0, kScratch)};
  }

  Field<int> presence(const std::string& name) override {
    detail::EngineFields& fields = env_.shape.fields;
    expect(fields.present.count == 0, "presence twice");
    fields.acted = per_agent<int>(name + " before the step", kScratch);
    fields.present = per_agent<int>(name);
    set_by_engine(2);
    return fields.present;
  }

  Field<float> shaped_rewards(const std::string& name) override {
    expect(!std::exchange(spec_.has_shaped_rewards, true), "shaped rewards twice");
    env_.shape.fields.shaped_reward = per_agent<float>(name);
    set_by_engine(1);
    return env_.shape.fields.shaped_reward;
  }

  Neighbours neighbours(const std::string& name, int count, float radius) override {
    expect(count >= 0 && radius >= 0, "neighbours with a negative count or radius");
    Neighbours list{per_agent<Vec2>(name + ".position", kScratch), per_agent<int>(name + ".visible", kScratch),
                    allocate({name, agents(), count, true}, kScratch), count, radius};
    if (count > 0 && agents() >= detail::kFewestForGrid && env_.kernels.lanes == 1) {
      list.grid = allocate({name + ".grid", detail::GridState(list).words(), 1, true}, kScratch);
    }
    return list;
  }

  /// Adds what the engine keeps for every environment.
  void finish() {
    expect(spec_.time_limit > 0, "no time limit");
    expect(!spec_.groups.empty(), "no group");
    detail::SimShape& shape = env_.shape;
    expect((env_.kernels.observing == detail::Observing::kByEntity) == (shape.entity_size > 0),
           "only one of observed_entities and a const function observe_entity, which go together");
    expect((env_.kernels.observing == detail::Observing::kSparsely) == (shape.sparse_threads > 0),
           "only one of sparse_observations and a const function observe(agent, threads), which go together");
    expect(spec_.scripts.empty() || env_.kernels.has_scripts, "a script, but has no const function act(world, script)");
    for (const GroupSpec& group : spec_.groups) {
      expect(!group.agents.empty(), "no agent in the group " + group.name);
      expect(std::int64_t{shape.entity_count} * shape.entity_size <= group.observation_size,
             "observed entities that do not fit in the observation of the group " + group.name);
    }
    shape.fields.episode = per_env<int>("episode");
    shape.fields.episode_step = per_env<int>("episode_step");
    shape.fields.episode_end = per_env<int>("episode_end");
    shape.fields.total_steps = per_env<int>("total_steps");
    shape.fields.reward = per_agent<float>("the reward", kScratch);
    set_by_engine(5);
    if (!construction_.variation.names().empty()) {
      shape.variants.chosen = per_env<int>("parameter_set");
      set_by_engine(1);
    }
    shape.fields.seats = table(seats_);
    shape.fields.metrics = table(metric_sums_);
    env_.metric_names = spec_.metric_names();
    shape.agents = spec_.agents;
    shape.value_bytes = kernels::EncodedRows::row_bytes(env_.kernels.observation_type, 1);
    shape.groups = static_cast<int>(spec_.groups.size());
    shape.time_limit = env_.shortest_time_limit = spec_.time_limit;
    shape.global_state_size = spec_.global_state_size;
  }

 private:
  int agents() const override { return spec_.agents; }

  int allocate(const StateSpec& state, Lifetime lifetime) override {
    const int offset = env_.shape.state_words;
    const std::int64_t words = std::int64_t{state.count} * state.components;
    expect(state.count >= 0 && offset + words <= kMaxWords, "a negative count, or over 4 GB of state");
    for (const Region& region : env_.regions) {
      expect(region.spec.name != state.name, "state named " + state.name + ", which is taken");
    }
    env_.shape.state_words += static_cast<int>(words);
    env_.regions.push_back({state, offset, lifetime, false});
    if (lifetime == kKept) {
      spec_.state.push_back(state);
      env_.state_offsets.push_back(offset);
      detail::KeptWords& kept = env_.shape.kept;
      const bool joins =
          kept.runs == detail::KeptWords::kMostRuns || (kept.runs > 0 && kept.end[kept.runs - 1] == offset);
      if (!joins) kept.begin[kept.runs++] = offset;
      kept.end[kept.runs - 1] = env_.shape.state_words;
    }
    return offset;
  }

  Sum allocate_metric(const MetricSpec& metric) override {
    detail::EngineFields& fields = env_.shape.fields;
    const std::vector<std::string>& labels = metric.labels;
    expect(fields.metric_count++ < detail::kMaxMetrics, fmt::format("more than {} metrics", detail::kMaxMetrics));
    expect(is_name(metric.name) && std::ranges::all_of(labels, is_name),
           fmt::format("a metric {}, whose name or a label is not ASCII letters, digits, _ and -", quote(metric.name)));
    expect(std::set(labels.begin(), labels.end()).size() == labels.size() && labels.size() <= kMaxMetricEntries,
           fmt::format("a metric {} with a label twice, or with more than {}", metric.name, kMaxMetricEntries));
    const Sum sum = sums("metric." + metric.name, std::max(static_cast<int>(labels.size()), 1));
    set_by_engine(4);
    fields.widest_metric = std::max(fields.widest_metric, sum.count);
    metric_sums_.insert(metric_sums_.end(), {sum.offset, sum.count});
    spec_.metrics.push_back(metric);
    return sum;
  }

  int add_constants(const void* words, std::size_t count) override {
    std::vector<int>& constants = construction_.constants;
    std::vector<Table<int>>& latest = construction_.latest_tables;
    if (tables_ == latest.size()) latest.emplace_back();
    Table<int>& table = latest[tables_++];
    const auto bytes = std::span(static_cast<const std::byte*>(words), count * sizeof(int));
    if (std::ranges::equal(bytes, std::as_bytes(std::span(constants).subspan(table.offset, table.size))))
      return table.offset;
    expect(constants.size() + count <= kMaxWords, "over 4 GB of tables");
    table = {static_cast<int>(constants.size()), static_cast<int>(count)};
    constants.resize(constants.size() + count);
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(constants.data() + table.offset));
    return table.offset;
  }

  std::optional<double> varying(const std::string& name, Range<double> allowed, bool is_integer) {
    if (const auto known = construction_.values.find(name); known != construction_.values.end()) return known->second;
    const std::optional<double> value = construction_.variation.read(section_, name, allowed, is_integer);
    if (value) construction_.values[name] = *value;
    return value;
  }

  GroupSpec& declared(int group, const std::string& what) {
    expect(group >= 0 && group < std::ssize(spec_.groups), what + " in a group that it has not declared");
    return spec_.groups[group];
  }

  void declare(const ParameterSpec& parameter) {
    const std::string& name = parameter.name;
    expect(is_name(name), fmt::format("a parameter {}, which is not ASCII letters, digits, _ and -", quote(name)));
    expect(name != "name" && name != "plugin" && name != "start_states", "a parameter with the reserved name " + name);
    expect(!has_named(spec_.parameters, name), "two parameters named " + name);
    spec_.parameters.push_back(parameter);
  }

  /// Marks the last `count` regions of state as set by the engine.
  void set_by_engine(int count) {
    std::for_each(env_.regions.end() - count, env_.regions.end(), [](Region& region) { region.set_by_engine = true; });
  }

  void expect(bool holds, const std::string& fault) const {
    if (!holds)
      section_.refuse("name", fmt::format("is {}, which with these parameters declares {}", spec_.name, fault));
  }

  Section& section_;
  Environment& env_;
  EnvSpec& spec_;
  Construction& construction_;
  std::vector<int> seats_, metric_sums_;
  std::size_t tables_ = 0;  // so far
};

}  // namespace

Environment construct(const detail::EnvEntry& entry, Section& section, Construction& construction) {
  Environment env;
  env.spec.name = entry.name;
  env.spec.summary = entry.summary;
  env.kernels = entry.kernels;
  env.hooks = entry.hooks;
  Declarations declarations(section, env, construction);
  env.object = entry.construct(declarations);
  declarations.finish();
  return env;
}

}  // namespace shoal::engine
