#pragma once

#include "engine/report/drawing.h"
#include "engine/sim/shard.h"

namespace shoal::engine {

/// One environment's state: for each of `spec.state`, [count][components] words.
using StateWords = std::vector<std::vector<int>>;

/// Of the shard's environment number `env`.
StateWords state_of(const Shard& shard, int env = 0);

/// Runs an environment's `draw` and `describe` on copies of its state.
class FrameRenderer {
 public:
  static constexpr int kMaxShapes = 100'000;  // in one drawing

  /// The environment must have the hooks that are used, and outlive this.
  explicit FrameRenderer(const Environment& env);

  /// Widens `view` as the environment asks. Throws a ConfigError where it reads what it may not.
  Drawing draw(const StateWords& state, Box& view);
  std::string describe(const StateWords& state, int agent);
  bool has_dropped_shapes() const { return has_dropped_shapes_; }

 private:
  /// Calls `visit(object, canvas)`, and returns what it has drawn.
  Drawing with_canvas(const StateWords& state, Box& view, const std::function<void(const void*, Canvas&)>& visit);
  [[noreturn]] void refuse(const detail::Misread& misread) const;

  const Environment& env_;
  std::vector<int> words_;  // where the environment's handles point
  std::vector<std::uint8_t> kept_;
  bool has_dropped_shapes_ = false;
};

}  // namespace shoal::engine
