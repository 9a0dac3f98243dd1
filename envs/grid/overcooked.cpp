// Overcooked (Carroll et al., 2019), by the rules of JaxMARL 0.2.0.
#include "kitchen.h"

namespace shoal::grid {
namespace {

class Overcooked {
 public:
  static constexpr const char* summary = "Two cooks fill a pot with onions, fetch the soup with a plate and serve it.";
  using Observation = std::uint8_t;

  explicit Overcooked(Setup& setup)
      : kitchen_(setup),
        starts_at_random_(
            setup.flag("random_reset", false, "Whether the cooks, their hands and the pots start at random.")),
        max_steps_(setup.integer("max_steps", 400, {1, 1'000'000}, "The step that truncates an episode.")) {
    const int cooks =
        setup.group("agent", {kitchen_.height, kitchen_.width, kChannels}, ActionSpace::discrete(kInteract + 1));
    setup.add_agents(cooks, Kitchen::kCooks);
    setup.time_limit(max_steps_);
    setup.sparse_observations(kThreads);
    x_ = setup.per_agent<int>("x");
    y_ = setup.per_agent<int>("y");
    facing_ = setup.per_agent<int>("facing");
    holding_ = setup.per_agent<int>("holding");
    item_ = setup.per_entity<int>("item", kitchen_.cells());
    pot_ = setup.per_entity<int>("pot", kitchen_.pots.size);
    shaped_reward_ = setup.shaped_rewards("shaped_reward");
    action_ = setup.per_agent<int>("action", kScratch);
    served_ = setup.per_env<int>("served", kScratch);
  }

  SHOAL_FN void reset(auto& world) const {
    world.each(kitchen_.cells(), [&](auto& cell) { cell.set(item_, +kNothing); });
    world.each(kitchen_.pots.size,
               [&](auto& pot) { pot.set(pot_, starts_at_random_ ? pot.uniform_int(kEmpty + 1) : kEmpty); });
    world.once([&](auto& env) {
      int taken = 0;
      for (int cook = 0; cook < Kitchen::kCooks; ++cook) {
        if (starts_at_random_) taken = draw_unused(env, kitchen_.floor.size, cook, [&](int) { return taken; });
        const int cell = starts_at_random_ ? env.get(kitchen_.floor, taken) : kitchen_.start[cook];
        env.set(x_, cook, cell % kitchen_.width);
        env.set(y_, cook, cell / kitchen_.width);
        env.set(facing_, cook, env.uniform_int(kStay));
        env.set(holding_, cook, starts_at_random_ ? env.uniform_int(kSoup + 1) : kNothing);
      }
    });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& cook) {
      const int action = cook.action(), facing = cook.get(facing_);
      cook.set(action_, action);
      cook.set(facing_, facing + (action - facing) * one_if<int>(action < kStay));
    });
    world.once([&](auto& env) {
      move(env);
      env.set(served_, 0);
      for (int cook = 0; cook < Kitchen::kCooks; ++cook) {
        if (env.get(action_, cook) == kInteract) interact(env, cook);
      }
      for (int pot = 0; pot < kitchen_.pots.size; ++pot) {
        if (const int state = env.get(pot_, pot); state > kReady && state <= kFull) env.set(pot_, pot, state - 1);
      }
    });
    world.each_agent([&](auto& cook) { cook.reward(kSoupReward * to_float(cook.get(served_))); });
  }

  SHOAL_FN void observe(const auto& agent, ThreadGroup threads) const {
    threads.each(Kitchen::kCooks, [&](int rank) {  // the observer comes first
      const int cook = agent.id() ^ rank, first = cell_of(agent, cook) * kChannels;
      agent.observe_at(first + rank, 1);
      agent.observe_at(first + kFirstFacing + rank * kStay + agent.get(facing_, cook), 1);
      observe_item(agent, first, agent.get(holding_, cook), 0);
    });
    threads.each(kitchen_.counters.size, [&](int counter) {
      const int cell = agent.get(kitchen_.counters, counter);
      observe_item(agent, cell * kChannels, agent.get(item_, cell), 1);
    });
    threads.each(kitchen_.stations.size, [&](int station) {
      const int cell = agent.get(kitchen_.stations, station), tile = agent.get(kitchen_.tiles, cell);
      agent.observe_at(cell * kChannels + pick<0, 0, kOnionPile, kPlatePile, kWindowHere>(tile), 1);
    });
    threads.each(kitchen_.pots.size, [&](int pot) { observe_pot(agent, pot); });
    if (max_steps_ - agent.time() < kUrgentSteps)
      threads.each(kitchen_.cells(), [&](int cell) { agent.observe_at(cell * kChannels + kUrgency, 1); });
  }

  void draw(Canvas& canvas) const {
    draw_grid(canvas, kitchen_.height, kitchen_.width);
    for (int cell = 0; cell < kitchen_.cells(); ++cell) draw_tile(canvas, cell);
    for (int cook = 0; cook < Kitchen::kCooks; ++cook) {
      const Vec2 centre = centre_of(canvas.get(y_, cook), canvas.get(x_, cook));
      const int facing = canvas.get(facing_, cook);
      const Vec2 ahead = centre_of(down_of(facing), right_of(facing));
      const Colour colour = cook == 0 ? colours::kBlue : colours::kGreen;
      canvas.circle(centre, 0.3f, colour);
      canvas.line(centre, centre + ahead * 0.36f, 0.16f, colour);
      draw_item(canvas, centre + ahead * 0.3f, canvas.get(holding_, cook));
    }
  }

 private:
  enum Action { kUp, kDown, kRight, kLeft, kStay, kInteract };
  enum Item { kNothing, kOnion, kPlate, kSoup };
  enum Channel {
    kFirstFacing = 2,
    kPotHere = 10,
    kBareCounter = 11,
    kOnionPile = 12,
    kPlatePile = 14,
    kWindowHere = 15,
    kRawOnions = 16,
    kSoupOnions = 18,
    kCookingTime = 20,
    kSoupHere = 21,
    kPlateHere = 22,
    kOnionHere = 23,
    kUrgency = 25,
    kChannels
  };
  // A pot counts down: once with each onion, and then with each step.
  static constexpr int kEmpty = 23, kFull = 20, kReady = 0, kRecipe = kEmpty - kFull;
  static constexpr int kThreads = 8, kUrgentSteps = 40;
  static constexpr float kSoupReward = 20, kShapedOnion = 3, kShapedPlate = 3, kShapedSoup = 5;

  /// The `index`th of up to eight bytes. It needs no memory, and no branch that random play would mispredict.
  template <int... kValues>
  SHOAL_FN static int pick(int index) {
    std::uint64_t bytes = 0, place = 0;
    ((bytes |= std::uint64_t{static_cast<std::uint8_t>(kValues)} << 8 * place++), ...);
    return static_cast<std::int8_t>(bytes >> 8 * index);
  }
  SHOAL_FN static int right_of(int action) { return pick<0, 0, 1, -1, 0, 0>(action); }
  SHOAL_FN static int down_of(int action) { return pick<-1, 1, 0, 0, 0, 0>(action); }

  SHOAL_FN int cell_of(const auto& env, int cook) const {
    return env.get(y_, cook) * kitchen_.width + env.get(x_, cook);
  }

  /// The next cell in a direction, or the cook's own at the edge of the map and for an action that is no move.
  SHOAL_FN int cell_towards(const auto& env, int cook, int direction) const {
    return shoal::clamp(env.get(y_, cook) + down_of(direction), 0, kitchen_.height - 1) * kitchen_.width +
           shoal::clamp(env.get(x_, cook) + right_of(direction), 0, kitchen_.width - 1);
  }

  SHOAL_FN void move(auto& env) const {
    int from[Kitchen::kCooks], to[Kitchen::kCooks];
    for (int cook = 0; cook < Kitchen::kCooks; ++cook) {
      const int aim = cell_towards(env, cook, env.get(action_, cook));
      from[cook] = cell_of(env, cook);
      to[cook] = from[cook] + (aim - from[cook]) * one_if<int>(env.get(kitchen_.tiles, aim) == Kitchen::kFloor);
    }
    if (to[0] == to[1] || (to[0] == from[1] && to[1] == from[0])) return;
    for (int cook = 0; cook < Kitchen::kCooks; ++cook) {
      const int moves = one_if<int>(to[cook] != from[cook]), action = env.get(action_, cook);
      env.set(x_, cook, env.get(x_, cook) + moves * right_of(action));
      env.set(y_, cook, env.get(y_, cook) + moves * down_of(action));
    }
  }

  SHOAL_FN bool needs_plate(const auto& env) const {
    int lacking = 0;
    for (int pot = 0; pot < kitchen_.pots.size; ++pot) lacking += env.get(pot_, pot) != kEmpty ? 1 : 0;
    for (int cook = 0; cook < Kitchen::kCooks; ++cook) lacking -= env.get(holding_, cook) == kPlate ? 1 : 0;
    for (int cell = 0; cell < kitchen_.cells() && lacking > 0; ++cell) {
      if (env.get(item_, cell) == kPlate) return false;
    }
    return lacking > 0;
  }

  SHOAL_FN void interact(auto& env, int cook) const {
    const int cell = cell_towards(env, cook, env.get(facing_, cook)), tile = env.get(kitchen_.tiles, cell),
              held = env.get(holding_, cook);
    const auto hold = [&](int item, float shaped_reward) {
      env.set(holding_, cook, item);
      env.set(shaped_reward_, cook, shaped_reward);
    };
    if (const int pot = tile - Kitchen::kPot; pot >= 0) {
      const int state = env.get(pot_, pot);
      if (held == kOnion && state > kFull) {
        env.set(pot_, pot, state - 1);
        hold(kNothing, kShapedOnion);
      } else if (held == kPlate && state == kReady) {
        env.set(pot_, pot, +kEmpty);
        hold(kSoup, kShapedSoup);
      }
    } else if (tile == Kitchen::kCounter && (held == kNothing || env.get(item_, cell) == kNothing)) {
      hold(env.get(item_, cell), 0);
      env.set(item_, cell, held);
    } else if (tile == Kitchen::kOnions && held == kNothing) {
      hold(kOnion, 0);
    } else if (tile == Kitchen::kPlates && held == kNothing) {
      hold(kPlate, needs_plate(env) ? kShapedPlate : 0);
    } else if (tile == Kitchen::kWindow && held == kSoup) {
      hold(kNothing, 0);
      env.set(served_, env.get(served_) + 1);
    }
  }

  /// `first` is the index of the cell's first channel. With no item, the channel of bare counters gets `if_bare`.
  SHOAL_FN static void observe_item(const auto& agent, int first, int item, int if_bare) {
    agent.observe_at(first + pick<kBareCounter, kOnionHere, kPlateHere, kSoupHere>(item),
                     if_bare | one_if<int>(item != kNothing));
    if (item == kSoup) agent.observe_at(first + kSoupOnions, +kRecipe);
  }

  SHOAL_FN void observe_pot(const auto& agent, int pot) const {
    const int state = agent.get(pot_, pot), first = agent.get(kitchen_.pots, pot) * kChannels;
    const int cooks = one_if<int>(state < kFull);
    agent.observe_at(first + kPotHere, 1);
    agent.observe_at(first + kRawOnions, (1 - cooks) * (kEmpty - state));
    agent.observe_at(first + kSoupOnions, cooks * kRecipe);
    agent.observe_at(first + kCookingTime, cooks * state);
    agent.observe_at(first + kSoupHere, one_if<int>(state == kReady));
  }

  static constexpr Colour kSoupColour{234, 120, 40};

  static void draw_item(Canvas& canvas, Vec2 centre, int item) {
    canvas.circle(centre, 0.2f, colours::kWhite.faded(item >= kPlate ? 1 : 0));
    canvas.circle(centre, 0.14f,
                  (item == kSoup ? kSoupColour : colours::kYellow).faded(item == kOnion || item == kSoup ? 1 : 0));
  }

  void draw_tile(Canvas& canvas, int cell) const {
    const int tile = canvas.get(kitchen_.tiles, cell);
    const Vec2 centre = centre_of(cell / kitchen_.width, cell % kitchen_.width);
    if (tile == Kitchen::kFloor) return;
    draw_cell(canvas, centre, 0.96f, tile == Kitchen::kWindow ? colours::kPurple : colours::kGrey.faded(0.45f));
    if (tile == Kitchen::kCounter) draw_item(canvas, centre, canvas.get(item_, cell));
    if (tile == Kitchen::kOnions || tile == Kitchen::kPlates) {
      for (const Vec2 offset : {Vec2{-0.21f, -0.18f}, Vec2{0.21f, -0.18f}, Vec2{0, 0.2f}})
        draw_item(canvas, centre + offset, tile == Kitchen::kOnions ? kOnion : kPlate);
    }
    if (tile < Kitchen::kPot) return;
    const int state = canvas.get(pot_, tile - Kitchen::kPot);
    canvas.circle(centre, 0.4f, Colour{15, 20, 32});
    canvas.circle(centre, 0.34f, kSoupColour.faded(1 - to_float(shoal::min(state, kFull)) / kFull));
    for (int onion = 0; onion < kRecipe; ++onion) {
      canvas.circle(centre + unit_vector(2 * kPi * to_float(onion) / kRecipe) * 0.16f, 0.11f,
                    colours::kYellow.faded(onion < kEmpty - state && state != kReady ? 1 : 0));
    }
  }

  Kitchen kitchen_;
  bool starts_at_random_;
  int max_steps_;
  Field<int> x_, y_, facing_, holding_;
  Field<int> item_, pot_;
  Field<float> shaped_reward_;
  Field<int> action_;
  Variable<int> served_;  // on this step
};

}  // namespace

SHOAL_ENVIRONMENT(Overcooked)

}  // namespace shoal::grid
