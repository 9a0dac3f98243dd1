// WarpDrive's Tag on a grid, by the rules of its CPU version.
#include "starts.h"

namespace shoal::tag {
namespace {

class Gridworld {
 public:
  static constexpr const char* summary = "Taggers on a grid chase one runner and share the prize.";
  static constexpr bool lockstep = true;

  explicit Gridworld(Setup& setup)
      : taggers_(
            setup.integer("num_taggers", 10, {1, kMaxPlayers}, "They have the first ids, and the runner the last.")),
        edge_(setup.integer("grid_length", 10, {1, 20'000}, "Largest coordinate; cells run from 0.")),
        episode_length_(setup.integer("episode_length", 100, {1, kMaxEpisodeLength}, "Step limit.")),
        wall_penalty_(setup.real("wall_hit_penalty", 0.1f, kAmount, "Subtracted for a blocked move.")),
        tag_reward_(setup.real("tag_reward_for_tagger", 10, kAmount, "Added for every tagger on a tag.")),
        tag_penalty_(setup.real("tag_penalty_for_runner", 2, kAmount, "Subtracted for the runner on a tag.")),
        step_cost_(
            setup.real("step_cost_for_tagger", 0.01f, kAmount, "Taggers lose it, the runner gains it, each step.")),
        full_observation_(setup.flag("use_full_observation", true, "See all agents, or only the nearest opponent.")) {
    setup.integer("seed", 0, {0, 2'147'483'647}, "No effect, as in WarpDrive.");
    const int agents = taggers_ + 1;
    const Starts starts = read_starts(setup, agents, static_cast<float>(edge_));
    random_starts_ = starts.random;
    start_x_ = start_table(setup, "starting_location_x", starts.x);
    start_y_ = start_table(setup, "starting_location_y", starts.y);

    const int observation_size = full_observation_ ? 4 * agents + 1 : 6;
    masked_ = setup.flag("mask_wall_moves", false, "Mark moves into a wall as illegal.");
    const ActionSpace moves = ActionSpace::discrete(5).with_mask(masked_);
    setup.add_agents(setup.group("tagger", observation_size, moves), taggers_);
    setup.add_agents(setup.group("runner", observation_size, moves), 1);
    setup.time_limit(episode_length_);
    setup.global_state(2 * agents + 1);
    x_ = setup.per_agent<int>("loc_x");
    y_ = setup.per_agent<int>("loc_y");
    tags_ = setup.per_env<int>("tags", kScratch);
  }

  SHOAL_FN void reset(auto& world) const {
    world.each_agent([&](auto& agent) {
      agent.set(x_, random_starts_ ? agent.uniform_int(edge_ + 1) : agent.get(start_x_, agent.id()));
      agent.set(y_, random_starts_ ? agent.uniform_int(edge_ + 1) : agent.get(start_y_, agent.id()));
    });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) {
      const auto chose = [&](int move) { return agent.action() == move ? agent.integer(1) : agent.integer(0); };
      const auto x = agent.get(x_) + chose(kRight) - chose(kLeft);
      const auto y = agent.get(y_) + chose(kUp) - chose(kDown);
      agent.reward(x < 0 || x > edge_ || y < 0 || y > edge_ ? agent.real(-wall_penalty_) : agent.real(0));
      agent.set(x_, shoal::clamp(x, 0, edge_));
      agent.set(y_, shoal::clamp(y, 0, edge_));
      if (is_runner(agent.id())) agent.set(tags_, 0);
    });
    world.each(taggers_, [&](auto& tagger) {
      const auto on_runner = squared_distance(tagger, tagger.id(), runner()) == 0;
      tagger.add(tags_, on_runner ? tagger.integer(1) : tagger.integer(0));
      tagger.terminate(on_runner);
    });
    world.each_agent([&](auto& agent) {
      const bool runs = is_runner(agent.id());
      agent.reward(agent.get(tags_) > 0 ? agent.real(runs ? -tag_penalty_ : tag_reward_)
                                        : agent.real(runs ? step_cost_ : -step_cost_));
    });
  }

  SHOAL_FN void observe(auto& agent) const {
    const int id = agent.id();
    const int agents = taggers_ + 1;
    const auto clock = to_float(agent.time()) / static_cast<float>(episode_length_);
    if (full_observation_) {
      for (int other = 0; other < agents; ++other) {
        const auto there = scaled_position(agent, other);
        agent.observe_at(other, there.x);
        agent.observe_at(agents + other, there.y);
        agent.observe_at(2 * agents + other, is_runner(other) ? 1.f : 0.f);
        agent.observe_at(3 * agents + other, other == id ? 1.f : 0.f);
      }
      agent.observe_at(4 * agents, clock);
    } else {
      agent.observe(scaled_position(agent, id));
      agent.observe(scaled_position(agent, is_runner(id) ? nearest_tagger(agent) : agent.integer(runner())));
      agent.observe(is_runner(id) ? 1.f : 0.f);
      agent.observe(clock);
    }

    const auto here = scaled_position(agent, id);
    agent.set_global_state(2 * id, here.x);
    agent.set_global_state(2 * id + 1, here.y);
    if (is_runner(id)) agent.set_global_state(2 * agents, clock);

    if (!masked_) return;
    agent.allow(kRight, agent.get(x_) < edge_);
    agent.allow(kLeft, agent.get(x_) > 0);
    agent.allow(kUp, agent.get(y_) < edge_);
    agent.allow(kDown, agent.get(y_) > 0);
  }

  void draw(Canvas& canvas) const {
    constexpr int kMostRuledCells = 50;
    const float side = to_float(edge_ + 1);
    const float radius = shoal::max(0.36f, side / 100);
    canvas.view(Vec2{side, side} * -0.03f, Vec2{side, side} * 1.03f);
    canvas.rectangle({0, 0}, {side, side}, colours::kWhite.faded(0.05f));
    for (int rule = 1; edge_ <= kMostRuledCells && rule <= edge_; ++rule) {
      canvas.line({to_float(rule), 0}, {to_float(rule), side}, side / 400, colours::kWhite.faded(0.1f));
      canvas.line({0, to_float(rule)}, {side, to_float(rule)}, side / 400, colours::kWhite.faded(0.1f));
    }
    const auto cell = [&](int id) {
      return Vec2{to_float(canvas.get(x_, id)) + 0.5f, to_float(canvas.get(y_, id)) + 0.5f};
    };
    bool is_tagged = false;
    for (int tagger = 0; tagger < taggers_; ++tagger) {
      canvas.circle(cell(tagger), radius, colours::kRed.faded(0.85f));
      is_tagged |= length(cell(tagger) - cell(runner())) == 0;
    }
    canvas.circle(cell(runner()), 2 * radius, colours::kYellow.faded(is_tagged ? 0.4f : 0));
    canvas.circle(cell(runner()), 0.75f * radius, colours::kBlue);
  }

 private:
  static constexpr int kRight = 1, kLeft = 2, kUp = 3, kDown = 4;  // and 0 stays
  static constexpr Range<float> kAmount{0, kMaxAmount};

  /// The given coordinates, or else the taggers in the middle and the runner in the corner.
  Table<int> start_table(Setup& setup, const std::string& name, const std::vector<float>& given) const {
    std::vector<int> cells(taggers_ + 1, edge_ / 2);
    cells.back() = 0;
    for (std::size_t i = 0; i < given.size(); ++i) {
      cells[i] = to_int(given[i]);
      setup.require(to_float(cells[i]) == given[i], name, "must hold whole numbers");
    }
    return setup.table(cells);
  }

  SHOAL_FN int runner() const { return taggers_; }
  SHOAL_FN bool is_runner(int id) const { return id == runner(); }

  SHOAL_FN auto squared_distance(const auto& entity, int a, int b) const {
    const auto dx = entity.get(x_, a) - entity.get(x_, b);
    const auto dy = entity.get(y_, a) - entity.get(y_, b);
    return dx * dx + dy * dy;
  }

  SHOAL_FN auto scaled_position(const auto& agent, auto id) const {
    const auto edge = static_cast<float>(edge_);
    return Vector2{to_float(agent.get(x_, id)) / edge, to_float(agent.get(y_, id)) / edge};
  }

  SHOAL_FN auto nearest_tagger(const auto& agent) const {
    auto nearest = agent.integer(0);
    auto least = squared_distance(agent, 0, runner());
    for (int tagger = 1; tagger < taggers_; ++tagger) {
      const auto distance = squared_distance(agent, tagger, runner());
      nearest = distance < least ? agent.integer(tagger) : nearest;
      least = shoal::min(least, distance);
    }
    return nearest;
  }

  int taggers_, edge_, episode_length_;
  float wall_penalty_, tag_reward_, tag_penalty_, step_cost_;
  bool full_observation_, random_starts_, masked_;
  Table<int> start_x_, start_y_;
  Field<int> x_, y_;
  Variable<int> tags_;  // taggers in the runner's cell
};

}  // namespace

SHOAL_ENVIRONMENT(Gridworld)

}  // namespace shoal::tag
