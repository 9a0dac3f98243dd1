#pragma once

#include "engine/sim/environment.h"

namespace shoal::engine {

/// Takes an environment's declarations, and lays out its state.
class Declarations final : public Setup {
 public:
  Declarations(Section& section, Environment& env) : section_(section), env_(env), spec_(env.spec) {}

  int integer(const std::string& name, int fallback, Range<int> range, const std::string& help) override;
  float real(const std::string& name, float fallback, Range<float> range, const std::string& help) override;
  bool flag(const std::string& name, bool fallback, const std::string& help) override;
  int choice(const std::string& name, int fallback, const std::vector<std::string>& options,
             const std::string& help) override;
  std::vector<float> reals(const std::string& name, int count, Range<float> range, const std::string& help) override;
  Matrix matrix(const std::string& name, const std::string& help, std::vector<float>* values) override;
  void require(bool holds, const std::string& name, const std::string& requirement) override;

  int group(const std::string& name, int observation_size, const ActionSpace& actions) override;
  void add_agents(int group, int count) override;
  void time_limit(int steps) override { spec_.time_limit = steps; }
  void global_state(int size) override;

  Metric metric(const std::string& name, const std::string& help) override;
  Field<int> presence(const std::string& name) override;
  Neighbours neighbours(const std::string& name, int count, float radius) override;

  /// Adds what the engine keeps for every environment.
  void finish();

 private:
  int agents() const override { return spec_.agents; }
  int allocate(const StateSpec& state, Lifetime lifetime) override;
  int add_constants(const void* words, std::size_t count) override;

  void declare(const ParameterSpec& parameter);
  /// Marks the last `count` regions of state as set by the engine.
  void set_by_engine(int count);
  void expect(bool holds, const std::string& fault) const;

  Section& section_;
  Environment& env_;
  EnvSpec& spec_;
  std::vector<int> seats_;
};

}  // namespace shoal::engine
