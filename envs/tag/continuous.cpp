// WarpDrive's Tag in a continuous square, by the rules of its CPU version.
#include "continuous_rules.h"

namespace shoal::tag {
namespace {

class Continuous {
 public:
  static constexpr const char* summary = "Taggers and runners steer and accelerate in a square arena.";

  explicit Continuous(Setup& setup)
      : rules_(setup),
        x_(setup.per_agent<float>("loc_x")),
        y_(setup.per_agent<float>("loc_y")),
        speed_(setup.per_agent<float>("speed")),
        direction_(setup.per_agent<float>("direction")),
        acceleration_(setup.per_agent<float>("acceleration")),
        in_game_(setup.presence("still_in_the_game")),
        visible_(setup.per_agent<int>("visible")),
        catches_(setup.per_agent<int>("catches", kScratch)),
        runners_left_(setup.per_env<int>("runners_left", kScratch)),
        heading_(setup.per_agent<Vec2>("heading", kScratch)),
        nearest_tagger_(
            setup.neighbours("nearest_tagger", 1, 1.001f * rules_.tag_radius)),  // `resolve_tag` tests the exact radius
        observed_(setup.neighbours("observed", rules_.full_observation ? 0 : rules_.slots)),
        tags_(setup.metric("tags", "Times that a runner was tagged.")) {
    setup.script("pursuit", {ContinuousRules::kTagger, ContinuousRules::kRunner},
                 "A tagger heads for the nearest runner, and a runner away from the nearest tagger.");
  }

  SHOAL_FN void reset(auto& world) const {
    world.each_agent([&](auto& agent) {
      const auto start = [&](Table<float> fixed, float range) {
        return rules_.random_starts ? agent.uniform(0, range) : agent.get(fixed, agent.id());
      };
      agent.set(x_, start(rules_.start_x, rules_.edge));
      agent.set(y_, start(rules_.start_y, rules_.edge));
      agent.set(direction_, start(rules_.start_direction, kTurn));
      agent.set(speed_, 0.f);
      agent.set(acceleration_, 0.f);
      agent.set(visible_, 1);
    });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) {
      move(agent);
      agent.place(nearest_tagger_, position(agent, agent.id()), is_tagger(agent, agent.id()) && agent.get(in_game_));
      agent.set(catches_, 0);
      if (agent.id() == 0) agent.set(runners_left_, 0);
    });
    world.find_neighbours(nearest_tagger_);
    world.each_agent([&](auto& agent) {
      if (!is_tagger(agent, agent.id()) && agent.get(in_game_)) resolve_tag(agent);
    });
    world.each_agent([&](auto& agent) {
      agent.reward(rules_.tag_reward * to_float(agent.get(catches_)));
      // With a survival reward the time limit is part of the game, so it terminates, and a learner does not bootstrap.
      const bool paid_out = agent.time() == rules_.episode_length && rules_.survival_reward > 0;
      if (agent.id() == 0) agent.terminate(agent.get(runners_left_) == 0 || paid_out);
    });
  }

  SHOAL_FN void before_observe(auto& world) const {
    world.each_agent([&](auto& agent) {
      agent.place(observed_, position(agent, agent.id()), agent.get(visible_));
      if (rules_.egocentric) agent.set(heading_, unit_vector(agent.get(direction_)));
    });
    world.find_neighbours(observed_);
  }

  /// Feature f of slot s is at f * slots + s. The observer's own values come last.
  SHOAL_FN void observe(auto& agent) const {
    const int slots = rules_.slots;
    const bool sees = agent.get(visible_) != 0;
    for (int slot = 0; slot < slots; ++slot) {
      int other = slot < agent.id() ? slot : slot + 1;
      if (!rules_.full_observation) other = sees ? agent.neighbour(observed_, slot) : -1;
      Features features{};
      if (sees && other >= 0) features = rules_.egocentric ? in_own_frame(agent, other) : in_world_frame(agent, other);
      SHOAL_UNROLL
      for (int f = 0; f < 5; ++f) agent.observe_at(f * slots + slot, features.values[f]);
      agent.observe_at(5 * slots + slot, other >= 0 && is_tagger(agent, other) ? 1.f : 0.f);
      agent.observe_at(6 * slots + slot, other >= 0 && agent.get(visible_, other) ? 1.f : 0.f);
    }

    int index = 7 * slots;
    const auto observe_own = [&](float value) { agent.observe_at(index++, sees ? value : 0.f); };
    if (rules_.egocentric) {
      const Vec2 here = position(agent, agent.id());
      const Vec2 heading = agent.get(heading_);
      observe_own(agent.get(speed_) / speed_scale());
      observe_own(agent.get(acceleration_) / speed_scale());
      observe_own(heading.x);
      observe_own(heading.y);
      observe_own(here.x / rules_.edge);
      observe_own(here.y / rules_.edge);
      observe_own(shoal::min(run_to_wall(here.x, heading.x), run_to_wall(here.y, heading.y)) / diagonal());
    }
    observe_own(to_float(agent.time()) / to_float(rules_.episode_length));
  }

  SHOAL_FN void act(auto& world, Script /*pursuit*/) const {
    world.each_agent([&](auto& agent) {
      if (agent.is_scripted()) pursue(agent);
    });
  }

  void draw(Canvas& canvas) const {
    const Vec2 corner{rules_.edge, rules_.edge};
    canvas.view(corner * -0.035f, corner * 1.035f);
    canvas.rectangle({0, 0}, corner, colours::kWhite.faded(0.05f));
    for (const bool taggers : {false, true}) {
      for (int id = 0; id < rules_.agents(); ++id) {
        if (is_tagger(canvas, id) == taggers) draw_player(canvas, id);
      }
    }
  }

 private:
  static constexpr float kTurn = 2 * kPi;

  struct Features {
    float values[5];
  };

  SHOAL_FN static bool is_tagger(const auto& agent, int id) { return agent.group(id) == ContinuousRules::kTagger; }
  SHOAL_FN Vec2 position(const auto& agent, int id) const { return {agent.get(x_, id), agent.get(y_, id)}; }
  SHOAL_FN float diagonal() const { return rules_.edge * 1.41421356f; }
  SHOAL_FN float speed_scale() const { return rules_.max_speed + 1e-10f; }

  SHOAL_FN void move(auto& agent) const {
    agent.set(visible_, agent.get(in_game_));
    if (!agent.get(in_game_)) {
      agent.set(speed_, 0.f);
      agent.set(acceleration_, 0.f);
      agent.set(direction_, 0.f);
      return;
    }
    const bool tags = is_tagger(agent, agent.id());
    const float top_speed = tags ? rules_.tagger_top_speed : rules_.runner_top_speed;
    const float turned = agent.get(direction_) + agent.get(rules_.turns, agent.action(1));
    const float direction = turned - kTurn * shoal::floor(turned / kTurn);
    const float acceleration = agent.get(acceleration_) + agent.get(rules_.accelerations, agent.action(0));
    const float speed = shoal::clamp(agent.get(speed_) + acceleration, 0.f, top_speed);
    const Vec2 target = position(agent, agent.id()) + unit_vector(direction) * speed;
    const Vec2 reached{shoal::clamp(target.x, 0.f, rules_.edge), shoal::clamp(target.y, 0.f, rules_.edge)};
    agent.set(direction_, direction);
    agent.set(acceleration_, speed > 0 && speed < top_speed ? acceleration : 0.f);
    agent.set(speed_, speed);
    agent.set(x_, reached.x);
    agent.set(y_, reached.y);
    const bool hit_edge = reached.x != target.x || reached.y != target.y;
    agent.reward((hit_edge ? rules_.edge_penalty : 0) + (tags ? rules_.tagger_step_reward : rules_.runner_step_reward));
  }

  SHOAL_FN void pursue(auto& agent) const {
    const bool tags = is_tagger(agent, agent.id());
    const Vec2 here = position(agent, agent.id());
    Vec2 nearest{diagonal(), diagonal()};
    for (int other = 0; other < rules_.agents(); ++other) {
      const Vec2 offset = position(agent, other) - here;
      if (is_tagger(agent, other) != tags && agent.get(in_game_, other) && dot(offset, offset) < dot(nearest, nearest))
        nearest = offset;
    }
    const Vec2 wanted = tags ? nearest : -nearest;
    const float turn = shoal::atan2(wanted.y, wanted.x) - agent.get(direction_);
    // A tagger slows down so as not to overshoot.
    const float speed =
        shoal::min(tags ? length(nearest) : kInfinity, tags ? rules_.tagger_top_speed : rules_.runner_top_speed);
    const float change = speed - agent.get(speed_) - agent.get(acceleration_);
    agent.set_action(0, nearest_level(agent, rules_.accelerations, [&](float level) { return level - change; }));
    agent.set_action(1, nearest_level(agent, rules_.turns, [&](float level) { return wrap_angle(level - turn); }));
  }

  SHOAL_FN static int nearest_level(const auto& agent, Table<float> levels, const auto& error_of) {
    int best = 0;
    for (int level = 1; level < levels.size; ++level) {
      if (shoal::abs(error_of(agent.get(levels, level))) < shoal::abs(error_of(agent.get(levels, best)))) best = level;
    }
    return best;
  }

  SHOAL_FN void resolve_tag(auto& runner) const {
    const int tagger = runner.neighbour(nearest_tagger_, 0);
    if (tagger >= 0 && length(position(runner, tagger) - position(runner, runner.id())) < rules_.tag_radius) {
      runner.reward(rules_.tag_penalty);
      runner.add(catches_, tagger, 1);
      runner.add(tags_, 1.f);
      if (rules_.runners_exit) {
        runner.set(in_game_, 0);
        return;
      }
    }
    runner.add(runners_left_, 1);
    if (runner.time() == rules_.episode_length) runner.reward(rules_.survival_reward);
  }

  SHOAL_FN Features in_world_frame(const auto& agent, int other) const {
    const auto gap = [&](Field<float> field) { return agent.get(field, other) - agent.get(field); };
    return {{gap(x_) / diagonal(), gap(y_) / diagonal(), gap(speed_) / speed_scale(),
             gap(acceleration_) / speed_scale(), gap(direction_) / kTurn}};
  }

  /// Offset and relative velocity, each ahead and to the left, then distance.
  SHOAL_FN Features in_own_frame(const auto& agent, int other) const {
    const Vec2 ahead = agent.get(heading_);
    const Vec2 left{-ahead.y, ahead.x};
    const Vec2 offset = (position(agent, other) - position(agent, agent.id())) * (1 / diagonal());
    const Vec2 velocity =
        (agent.get(heading_, other) * agent.get(speed_, other) - ahead * agent.get(speed_)) * (1 / speed_scale());
    return {{dot(offset, ahead), dot(offset, left), dot(velocity, ahead), dot(velocity, left), length(offset)}};
  }

  /// How far an agent can go straight before this coordinate leaves the arena.
  SHOAL_FN float run_to_wall(float coordinate, float rate) const {
    if (shoal::abs(rate) < 1e-6f) return diagonal();
    return (rate > 0 ? rules_.edge - coordinate : coordinate) / shoal::abs(rate);
  }

  /// A dart with a wake. A halo shows a tagger's reach, flashes on a tag, and then marks the place.
  void draw_player(Canvas& canvas, int id) const {
    const bool tags = is_tagger(canvas, id);
    const float size =
        rules_.edge * shoal::min(0.02f, 0.2f / shoal::sqrt(to_float(rules_.agents()))) * (tags ? 1.25f : 1);
    const Vec2 here = position(canvas, id);
    const Vec2 ahead = unit_vector(canvas.get(direction_, id)) * size;
    const Vec2 left = Vec2{-ahead.y, ahead.x} * 0.7f;
    const Colour colour = (tags ? colours::kRed : colours::kBlue).faded(to_float(canvas.get(in_game_, id)));
    if (canvas.get(in_game_, id)) {
      canvas.circle(here, rules_.tag_radius, colour.faded(tags ? 0.25f : 0));
    } else if (canvas.get(visible_, id)) {
      canvas.circle(here, 2.2f * size, colours::kYellow.faded(0.85f));
    } else {
      canvas.circle(here, 0.35f * size, colours::kYellow.faded(0.55f));
    }
    const float wake = shoal::min(4 * canvas.get(speed_, id) / size, 6.f);
    canvas.polygon({here + left * 0.6f, here - left * 0.6f, here - ahead * wake}, colour.faded(0.25f));
    canvas.polygon({here + ahead * 1.2f, here - ahead * 0.8f + left, here - ahead * 0.35f, here - ahead * 0.8f - left},
                   colour);
  }

  ContinuousRules rules_;
  Field<float> x_, y_, speed_, direction_, acceleration_;
  Field<int> in_game_;
  Field<int> visible_;  // in the game when the step began: observations show a tag one step late
  Field<int> catches_;
  Variable<int> runners_left_;
  Field<Vec2> heading_;
  Neighbours nearest_tagger_, observed_;
  Metric tags_;
};

}  // namespace

SHOAL_ENVIRONMENT(Continuous)

}  // namespace shoal::tag
