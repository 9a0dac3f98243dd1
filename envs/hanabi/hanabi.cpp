// Hanabi (Bard et al., 2020), by the rules of JaxMARL 0.2.0.
#include <array>
#include <sstream>

#include "observation.h"

namespace shoal::hanabi {
namespace {

class Hanabi {
 public:
  static constexpr const char* summary =
      "Players see all hands but their own, and build a pile of each colour in order.";

  explicit Hanabi(Setup& setup) : Hanabi(setup, seat_players(setup)) {}

  SHOAL_FN void reset(auto& world) const {
    world.each(table_.cards, [&](auto& card) { card.set(table_.deck, card.get(table_.id_of_card, card.id())); });
    world.each(table_.ids(), [&](auto& id) {
      id.set(table_.discards, 0);
      if (id.id() < table_.colours) id.set(table_.fireworks, 0);
    });
    world.once([&](auto& env) {
      shuffle(env, table_.deck);
      for (int seat = 0; seat < table_.players; ++seat) env.set(table_.agent_at, seat, seat);
      if (table_.shuffles_seats) shuffle(env, table_.agent_at);
      env.set(table_.dealt, table_.slots());
      env.set(table_.info, table_.info_tokens);
      env.set(table_.lives, table_.life_tokens);
      env.set(table_.player, 0);
      env.set(table_.last_round, 0);
      record(env, kNone, kNone, 0);
    });
    world.each(table_.slots(), [&](auto& slot) { put_card(slot, slot.id(), slot.get(table_.deck, slot.id())); });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) { agent.set(action_, agent.action()); });
    world.once([&](auto& env) { take_turn(env); });
    world.each_agent([&](auto& agent) { agent.reward(to_float(agent.get(points_))); });
  }

  SHOAL_FN void before_observe(auto& world) const {
    world.each(table_.colours, [&](auto& colour) {
      for (int rank = 0, id = colour.id() * table_.ranks; rank < table_.ranks; ++rank, ++id) {
        const int on_pile = rank < colour.get(table_.fireworks) ? 1 : 0;
        colour.set(table_.unplayed, id, table_.copies(colour, id) - colour.get(table_.discards, id) - on_pile);
      }
    });
    world.each(table_.slots(), [&](auto& slot) {
      int total = 0;
      table_.for_candidates(slot, slot.id(), [&](int, int copies) { total += copies; });
      slot.set(table_.share, 1 / to_float(shoal::max(total, 1)));
    });
  }
  SHOAL_FN void observe(const auto& agent, ThreadGroup threads) const { observation_.write(agent, threads, table_); }

  void draw(Canvas& canvas) const {
    const float width = to_float(shoal::max(table_.hand_size, table_.colours));
    canvas.view({-2, 1.6f}, {width + 2.5f, -1.5f * to_float(table_.players) - 1.2f});
    for (int colour = 0; colour < table_.colours; ++colour) {
      const int height = canvas.get(table_.fireworks, colour);
      draw_card(canvas, {to_float(colour), 0.5f}, colour, height, height > 0 ? 1 : 0.25f);
    }
    const auto draw_count = [&](float y, const std::string& name, int count) {
      canvas.text({width + 1, y}, 0.32f, name + " " + std::to_string(count), colours::kWhite);
    };
    draw_count(1, "hints", canvas.get(table_.info));
    draw_count(0.5f, "lives", canvas.get(table_.lives));
    draw_count(0, "deck", table_.cards - canvas.get(table_.dealt));
    for (int seat = 0; seat < table_.players; ++seat) draw_hand(canvas, seat);
  }

  std::string describe(const Canvas& canvas, int agent) const {
    std::ostringstream text;
    text << "Piles:";
    for (int colour = 0; colour < table_.colours; ++colour)
      text << ' ' << colour_name(colour) << canvas.get(table_.fireworks, colour);
    text << ". Hints " << canvas.get(table_.info) << ", lives " << canvas.get(table_.lives) << ", deck "
         << table_.cards - canvas.get(table_.dealt) << ".\nDiscards:";
    for (int card = 0; card < table_.ids(); ++card) {
      for (int copy = 0; copy < canvas.get(table_.discards, card); ++copy)
        text << ' ' << card_name(card / table_.ranks, card % table_.ranks);
    }
    int own_seat = 0;
    while (canvas.get(table_.agent_at, own_seat) != agent) ++own_seat;
    for (int offset = 0; offset < table_.players; ++offset) {
      offset == 0 ? text << "\nYou have been told:" : text << "\nPlayer +" << offset << " holds (and was told):";
      for (int place = 0; place < table_.hand_size; ++place) {
        const int slot = table_.after(own_seat, offset) * table_.hand_size + place,
                  card = canvas.get(table_.hand, slot);
        if (card == kNone) continue;
        const std::string told = card_name(canvas.get(table_.colour.told, slot), canvas.get(table_.rank.told, slot));
        offset == 0 ? text << ' ' << told
                    : text << ' ' << card_name(card / table_.ranks, card % table_.ranks) << '(' << told << ')';
      }
    }
    return text.str();
  }

  std::string action_name(int choice) const {
    const Move move = table_.move_of(choice);
    std::ostringstream text;
    move.is_hint() ? text << "tell +" << move.offset : text << (move.kind == Move::kPlay ? "play" : "discard");
    text << ' ' << (move.kind == Move::kHintColour ? colour_name(move.value) : std::to_string(move.value + 1));
    return text.str();
  }

 private:
  static std::string colour_name(int colour) { return {"RYGWBPSTUVXZACDE"[colour]}; }
  static std::string card_name(int colour, int rank) {
    std::string name(colour != kNone ? colour_name(colour) : "?");
    return name.append(rank != kNone ? std::to_string(rank + 1) : "?");
  }

  static Rules seat_players(Setup& setup) {
    const Rules rules(setup);
    const int group =
        setup.group("agent", Observation(rules).size, ActionSpace::discrete(rules.wait_action() + 1).with_mask());
    setup.add_agents(group, rules.players);
    setup.turns(group, 1);
    setup.sparse_observations(rules.slots());
    // No game of legal moves gets this far: each card can be used once, and pays for at most one hint.
    setup.time_limit(2 * rules.cards + rules.info_tokens + 1);
    return rules;
  }

  Hanabi(Setup& setup, const Rules& rules)
      : table_(setup, rules),
        observation_(rules),
        action_(setup.per_agent<int>("action", kScratch)),
        points_(setup.per_env<int>("points", kScratch)),
        hint_reward_(setup.real("shaped_hint_reward", 0, {0, 100},
                                "For a hint whose newest card is playable; other hints lose it.")),
        life_cost_(setup.real("shaped_life_cost", 0, {0, 100}, "What shaped rewards take for each life that is lost.")),
        shaped_reward_(setup.shaped_rewards("shaped_reward")) {}

  SHOAL_FN static void shuffle(auto& env, Field<int> field) {
    for (int last = field.count - 1; last > 0; --last) {
      const int other = env.uniform_int(last + 1), value = env.get(field, last);
      env.set(field, last, env.get(field, other));
      env.set(field, other, value);
    }
  }

  SHOAL_FN void record(auto& env, int action, int card, int outcome) const {
    env.set(table_.last.action, action);
    env.set(table_.last.card, card);
    env.set(table_.last.outcome, outcome);
  }

  SHOAL_FN void put_card(auto& env, int slot, int card) const {
    env.set(table_.hand, slot, card);
    env.set(table_.colour.possible, slot, card != kNone ? (1 << table_.colours) - 1 : 0);
    env.set(table_.rank.possible, slot, card != kNone ? (1 << table_.ranks) - 1 : 0);
    env.set(table_.colour.told, slot, kNone);
    env.set(table_.rank.told, slot, kNone);
  }

  /// A move that the mask forbids passes the turn.
  SHOAL_FN void take_turn(auto& env) const {
    const int seat = env.get(table_.player), mover = env.get(table_.agent_at, seat), action = env.get(action_, mover);
    float shaped = 0;
    const Move move = table_.move_of(action);
    const int score_before = table_.score(env), lives_before = env.get(table_.lives);
    if (!table_.is_legal(env, move)) {
      record(env, kNone, kNone, 0);
    } else if (move.is_hint()) {
      record(env, action, kNone, give_hint(env, move));
      shaped = points_at_playable_card(env, move) ? hint_reward_ : -hint_reward_;
    } else {
      const int card = take_card(env, seat * table_.hand_size, move.value);
      record(env, action, card, use_card(env, card, move.kind == Move::kPlay));
    }
    if (env.get(table_.dealt) == table_.cards) env.set(table_.last_round, env.get(table_.last_round) + 1);
    env.set(table_.player, table_.after(seat, 1));

    const bool is_lost = env.get(table_.lives) == 0;
    const int score = is_lost ? 0 : table_.score(env);
    env.set(points_, score - score_before);
    env.set(shaped_reward_, mover, shaped - life_cost_ * to_float(lives_before - env.get(table_.lives)));
    env.terminate(is_lost || score == table_.ids() || env.get(table_.last_round) > table_.players);
  }

  /// Returns the slots that it matched.
  SHOAL_FN int give_hint(auto& env, Move hint) const {
    const Knowledge known = hint.kind == Move::kHintColour ? table_.colour : table_.rank;
    const int first = table_.after(env.get(table_.player), hint.offset) * table_.hand_size;
    const int bit = 1 << hint.value;
    int matched = 0;
    for (int slot = 0; slot < table_.hand_size; ++slot) {
      const bool matches = (table_.traits_in(env, first + slot) & Rules::traits_of(hint)) != 0;
      matched |= matches ? 1 << slot : 0;
      env.set(known.possible, first + slot, env.get(known.possible, first + slot) & (matches ? bit : ~bit));
      if (matches) env.set(known.told, first + slot, hint.value);
    }
    env.set(table_.info, env.get(table_.info) - 1);
    return matched;
  }

  SHOAL_FN bool is_playable(const auto& env, int card) const {
    return env.get(table_.fireworks, card / table_.ranks) == card % table_.ranks;
  }

  /// Judges a legal hint by the newest card that it matches.
  SHOAL_FN bool points_at_playable_card(const auto& env, Move hint) const {
    int slot = (table_.after(env.get(table_.player), hint.offset) + 1) * table_.hand_size - 1;
    while ((table_.traits_in(env, slot) & Rules::traits_of(hint)) == 0) --slot;
    return is_playable(env, env.get(table_.hand, slot));
  }

  /// Closes the gap in the hand that starts at `first`, and refills it from the deck.
  SHOAL_FN int take_card(auto& env, int first, int slot) const {
    const int card = env.get(table_.hand, first + slot), newest = first + table_.hand_size - 1;
    for (int to = first + slot; to < newest; ++to) {
      const auto move_down = [&](Field<int> field) { env.set(field, to, env.get(field, to + 1)); };
      move_down(table_.hand);
      move_down(table_.colour.possible);
      move_down(table_.colour.told);
      move_down(table_.rank.possible);
      move_down(table_.rank.told);
    }
    const int dealt = env.get(table_.dealt);
    put_card(env, newest, dealt < table_.cards ? env.get(table_.deck, dealt) : kNone);
    env.set(table_.dealt, shoal::min(dealt + 1, table_.cards));
    return card;
  }

  /// Returns the bits of LastMove::Outcome.
  SHOAL_FN int use_card(auto& env, int card, bool is_played) const {
    const int colour = card / table_.ranks, rank = card % table_.ranks, info = env.get(table_.info);
    if (is_played && is_playable(env, card)) {
      const bool returns_token = rank + 1 == table_.ranks && info < table_.info_tokens;
      env.set(table_.fireworks, colour, rank + 1);
      env.set(table_.info, returns_token ? info + 1 : info);
      return LastMove::kScored | (returns_token ? LastMove::kReturnedToken : 0);
    }
    env.set(table_.discards, card, env.get(table_.discards, card) + 1);
    is_played ? env.set(table_.lives, env.get(table_.lives) - 1) : env.set(table_.info, info + 1);
    return 0;
  }

  static Colour colour_of(int colour) {
    constexpr std::array kColours{colours::kRed,  colours::kYellow, colours::kGreen, colours::kWhite,
                                  colours::kBlue, colours::kPurple, colours::kGrey};
    return kColours.at(colour % kColours.size());
  }

  static void draw_card(Canvas& canvas, Vec2 centre, int colour, int number, float opacity) {
    canvas.rectangle(centre - Vec2{0.4f, 0.5f}, centre + Vec2{0.4f, 0.5f}, colour_of(colour).faded(opacity));
    canvas.text(centre, 0.6f, std::to_string(number), Colour{15, 20, 32}.faded(opacity));
  }

  /// Under each card stands what its holder has been told.
  void draw_hand(Canvas& canvas, int seat) const {
    const float y = -1.5f * to_float(seat) - 1.2f;
    canvas.circle({-1.2f, y}, 0.35f, colours::kPurple.faded(canvas.get(table_.player) == seat ? 1 : 0.2f));
    canvas.text({-1.2f, y}, 0.4f, std::to_string(canvas.get(table_.agent_at, seat)), colours::kWhite);
    for (int place = 0; place < table_.hand_size; ++place) {
      const int slot = seat * table_.hand_size + place, card = canvas.get(table_.hand, slot);
      const int colour = canvas.get(table_.colour.told, slot), rank = canvas.get(table_.rank.told, slot);
      const Vec2 centre{to_float(place), y};
      draw_card(canvas, centre, shoal::max(card, 0) / table_.ranks, card % table_.ranks + 1, card != kNone ? 1 : 0);
      canvas.circle(centre + Vec2{-0.2f, -0.7f}, 0.11f,
                    colour_of(shoal::max(colour, 0)).faded(colour != kNone ? 1 : 0));
      canvas.text(centre + Vec2{0.2f, -0.7f}, 0.3f, std::to_string(rank + 1),
                  colours::kWhite.faded(rank != kNone ? 1 : 0));
    }
  }

  CardTable table_;
  Observation observation_;
  Field<int> action_;
  Variable<int> points_;  // of this turn
  float hint_reward_, life_cost_;
  Field<float> shaped_reward_;
};

}  // namespace

SHOAL_ENVIRONMENT(Hanabi)

}  // namespace shoal::hanabi
