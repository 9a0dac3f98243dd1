// WarpDrive's Tag in a continuous square, by the rules of its CPU version.
#include "continuous_rules.h"

namespace shoal::tag {
namespace {

template <class F>
struct Motion {
  Vector2<F> position, velocity, heading;
};
template <class F>
Motion(Vector2<F>, Vector2<F>, Vector2<F>) -> Motion<F>;

class Continuous {
 public:
  static constexpr const char* summary = "Taggers and runners steer and accelerate in a square arena.";
  static constexpr bool lockstep_agents = true;

  explicit Continuous(Setup& setup)
      : rules_(setup),
        per_diagonal_(1 / diagonal()),
        per_speed_(1 / speed_scale()),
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
        velocity_(setup.per_agent<Vec2>("velocity", kScratch)),
        is_tagger_(setup.per_agent<float>("is_tagger", kScratch)),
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
    world.once([&](auto& env) { env.set(runners_left_, 0); });
    world.each_agent([&](auto& agent) {
      move(agent);
      agent.place(nearest_tagger_, position(agent), is_tagger(agent) && agent.get(in_game_) != 0);
      agent.set(catches_, 0);
    });
    world.find_neighbours(nearest_tagger_);
    world.each_agent([&](auto& agent) { resolve_tag(agent); });
    world.each_agent([&](auto& agent) {
      agent.reward(rules_.tag_reward * to_float(agent.get(catches_)));
      agent.terminate(agent.get(runners_left_) == 0);
      // With a survival reward the time limit is part of the game, so it terminates, and a learner does not bootstrap.
      if (rules_.survival_reward > 0) agent.terminate(agent.time() == rules_.episode_length);
    });
  }

  SHOAL_FN void before_observe(auto& world) const {
    world.each_agent([&](auto& agent) {
      agent.place(observed_, position(agent), agent.get(visible_) != 0);
      agent.set(is_tagger_, is_tagger(agent) ? agent.real(1) : agent.real(0));
      if (!rules_.egocentric) return;
      const auto heading = unit_vector(agent.get(direction_));
      agent.set(heading_, heading);
      agent.set(velocity_, heading * agent.get(speed_));
    });
    world.find_neighbours(observed_);
  }

  /// Feature f of slot s is at f * slots + s. The observer's own values come last.
  SHOAL_FN void observe(auto& agent) const {
    const int slots = rules_.slots;
    const auto sees = agent.get(visible_) != 0;
    const auto zero = agent.real(0);
    const Vector2 still{zero, zero};
    const Motion own{position(agent), rules_.egocentric ? agent.get(velocity_) : still,
                     rules_.egocentric ? agent.get(heading_) : still};
    SHOAL_KEEP_LOOP
    for (int slot = 0; slot < slots; ++slot) {
      auto other = slot < agent.id() ? agent.integer(slot) : agent.integer(slot + 1);
      if (!rules_.full_observation) other = sees ? agent.neighbour(observed_, slot) : agent.integer(-1);
      const auto is_filled = other >= 0;
      other = shoal::max(other, 0);
      const auto features = rules_.egocentric ? in_own_frame(agent, own, other) : in_world_frame(agent, other);
      SHOAL_UNROLL
      for (int f = 0; f < 5; ++f) agent.observe_at(f * slots + slot, sees && is_filled ? features.values[f] : zero);
      agent.observe_at(5 * slots + slot, is_filled ? agent.get(is_tagger_, other) : zero);
      const auto is_visible = rules_.full_observation ? agent.get(visible_, other) != 0 : is_filled;
      agent.observe_at(6 * slots + slot, is_visible ? agent.real(1) : zero);
    }

    int index = 7 * slots;
    const auto observe_own = [&](auto value) { agent.observe_at(index++, sees ? value : zero); };
    if (rules_.egocentric) {
      observe_own(agent.get(speed_) / speed_scale());
      observe_own(agent.get(acceleration_) / speed_scale());
      observe_own(own.heading.x);
      observe_own(own.heading.y);
      observe_own(own.position.x / rules_.edge);
      observe_own(own.position.y / rules_.edge);
      observe_own(shoal::min(run_to_wall(own.position.x, own.heading.x), run_to_wall(own.position.y, own.heading.y)) /
                  diagonal());
    }
    observe_own(to_float(agent.time()) / to_float(rules_.episode_length));
  }

  SHOAL_FN void act(auto& world, Script /*pursuit*/) const {
    world.each_agent([&](auto& agent) {
      if (any(agent.is_scripted())) pursue(agent);
    });
  }

  void draw(Canvas& canvas) const {
    const Vec2 corner{rules_.edge, rules_.edge};
    canvas.view(corner * -0.035f, corner * 1.035f);
    canvas.rectangle({0, 0}, corner, colours::kWhite.faded(0.05f));
    for (const bool taggers : {false, true}) {
      for (int id = 0; id < rules_.agents(); ++id) {
        if ((canvas.group(id) == ContinuousRules::kTagger) == taggers) draw_player(canvas, id);
      }
    }
  }

 private:
  static constexpr float kTurn = 2 * kPi;

  template <class F>
  struct Features {
    F values[5];
  };

  SHOAL_FN static auto is_tagger(const auto& agent) { return agent.group() == ContinuousRules::kTagger; }
  /// Of this agent, or of the one with the given id.
  SHOAL_FN auto position(const auto& agent, auto... id) const {
    return Vector2{agent.get(x_, id...), agent.get(y_, id...)};
  }
  SHOAL_FN auto top_speed(const auto& agent) const {
    return is_tagger(agent) ? agent.real(rules_.tagger_top_speed) : agent.real(rules_.runner_top_speed);
  }
  SHOAL_FN float diagonal() const { return rules_.edge * 1.41421356f; }
  SHOAL_FN float speed_scale() const { return rules_.max_speed + 1e-10f; }

  /// An agent that has left the game stays where it is, with all else at 0.
  SHOAL_FN void move(auto& agent) const {
    const auto plays = agent.get(in_game_) != 0;
    const auto zero = agent.real(0);
    const auto turned = agent.get(direction_) + agent.get(rules_.turns, agent.action(1));
    const auto direction = turned - kTurn * shoal::floor(turned / kTurn);
    const auto acceleration = agent.get(acceleration_) + agent.get(rules_.accelerations, agent.action(0));
    const auto fastest = top_speed(agent);
    const auto speed = shoal::clamp(agent.get(speed_) + acceleration, zero, fastest);
    const auto target = position(agent) + unit_vector(direction) * speed;
    const Vector2 reached{shoal::clamp(target.x, 0.f, rules_.edge), shoal::clamp(target.y, 0.f, rules_.edge)};
    const auto hit_edge = reached.x != target.x || reached.y != target.y;
    const auto step_reward =
        is_tagger(agent) ? agent.real(rules_.tagger_step_reward) : agent.real(rules_.runner_step_reward);
    agent.set(visible_, agent.get(in_game_));
    agent.set(direction_, plays ? direction : zero);
    agent.set(acceleration_, plays && speed > 0.f && speed < fastest ? acceleration : zero);
    agent.set(speed_, plays ? speed : zero);
    agent.set(x_, plays ? reached.x : agent.get(x_));
    agent.set(y_, plays ? reached.y : agent.get(y_));
    agent.reward(plays ? (hit_edge ? agent.real(rules_.edge_penalty) : zero) + step_reward : zero);
  }

  SHOAL_FN void pursue(auto& agent) const {
    const auto tags = is_tagger(agent);
    Vector2 nearest{agent.real(diagonal()), agent.real(diagonal())};
    for (int other = 0; other < rules_.agents(); ++other) {
      const auto offset = position(agent, other) - position(agent);
      const auto is_opponent = agent.group(other) != agent.group() && agent.get(in_game_, other) != 0;
      nearest = select(is_opponent && dot(offset, offset) < dot(nearest, nearest), offset, nearest);
    }
    const auto wanted = select(tags, nearest, -nearest);
    const auto turn = shoal::atan2(wanted.y, wanted.x) - agent.get(direction_);
    // A tagger slows down so as not to overshoot.
    const auto speed = shoal::min(tags ? length(nearest) : agent.real(kInfinity), top_speed(agent));
    const auto change = speed - agent.get(speed_) - agent.get(acceleration_);
    agent.set_action(0, nearest_level(agent, rules_.accelerations, [&](auto level) { return level - change; }));
    agent.set_action(1, nearest_level(agent, rules_.turns, [&](auto level) { return wrap_angle(level - turn); }));
  }

  SHOAL_FN static auto nearest_level(const auto& agent, Table<float> levels, const auto& error_of) {
    auto best = agent.integer(0);
    for (int level = 1; level < levels.size; ++level) {
      const auto size_of_error = [&](auto of) { return shoal::abs(error_of(agent.get(levels, of))); };
      best = size_of_error(level) < size_of_error(best) ? agent.integer(level) : best;
    }
    return best;
  }

  SHOAL_FN void resolve_tag(auto& agent) const {
    const auto zero = agent.real(0);
    const auto tagger = agent.neighbour(nearest_tagger_, 0);
    auto runs = !is_tagger(agent) && agent.get(in_game_) != 0;
    if (any(runs && tagger >= 0)) {
      const auto nearest = shoal::max(tagger, 0);
      const auto is_tagged =
          runs && tagger >= 0 && length(position(agent, nearest) - position(agent)) < rules_.tag_radius;
      agent.reward(is_tagged ? agent.real(rules_.tag_penalty) : zero);
      agent.add(catches_, nearest, is_tagged ? agent.integer(1) : agent.integer(0));
      agent.add(tags_, is_tagged ? agent.real(1) : zero);
      if (rules_.runners_exit) {
        agent.set(in_game_, is_tagged ? agent.integer(0) : agent.get(in_game_));
        runs = runs && !is_tagged;
      }
    }
    agent.add(runners_left_, runs ? agent.integer(1) : agent.integer(0));
    agent.reward(runs && agent.time() == rules_.episode_length ? agent.real(rules_.survival_reward) : zero);
  }

  template <class Agent>
  SHOAL_FN Features<typename Agent::Real> in_world_frame(const Agent& agent, auto other) const {
    const auto gap = [&](Field<float> field) { return agent.get(field, other) - agent.get(field); };
    return {{gap(x_) / diagonal(), gap(y_) / diagonal(), gap(speed_) / speed_scale(),
             gap(acceleration_) / speed_scale(), gap(direction_) / kTurn}};
  }

  /// Offset and relative velocity, each ahead and to the left, then distance.
  template <class F>
  SHOAL_FN Features<F> in_own_frame(const auto& agent, const Motion<F>& own, auto other) const {
    const Vector2<F> ahead = own.heading, left{-ahead.y, ahead.x};
    const Vector2<F> offset = (position(agent, other) - own.position) * per_diagonal_;
    const Vector2<F> velocity = (agent.get(velocity_, other) - own.velocity) * per_speed_;
    return {{dot(offset, ahead), dot(offset, left), dot(velocity, ahead), dot(velocity, left), length(offset)}};
  }

  /// How far an agent can go straight before this coordinate leaves the arena.
  template <class F>
  SHOAL_FN F run_to_wall(F coordinate, F rate) const {
    const F run = (rate > 0.f ? rules_.edge - coordinate : coordinate) / shoal::abs(rate);
    return shoal::abs(rate) < 1e-6f ? F{} + diagonal() : run;
  }

  /// A dart with a wake. A halo shows a tagger's reach, flashes on a tag, and then marks the place.
  void draw_player(Canvas& canvas, int id) const {
    const bool tags = canvas.group(id) == ContinuousRules::kTagger;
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
  float per_diagonal_, per_speed_;
  Field<float> x_, y_, speed_, direction_, acceleration_;
  Field<int> in_game_;
  Field<int> visible_;  // in the game when the step began: observations show a tag one step late
  Field<int> catches_;
  Variable<int> runners_left_;
  Field<Vec2> heading_, velocity_;
  Field<float> is_tagger_;  // as it is observed
  Neighbours nearest_tagger_, observed_;
  Metric tags_;
};

}  // namespace

SHOAL_ENVIRONMENT(Continuous)

}  // namespace shoal::tag
