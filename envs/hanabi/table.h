// Hanabi's rules and state. Hands are numbered by seat, and a card's id is colour * ranks + rank.
#pragma once

#include <shoal/environment.h>

namespace shoal::hanabi {

inline constexpr int kNone = -1;

struct Move {
  enum Kind { kPlay, kDiscard, kHintColour, kHintRank, kWait };

  SHOAL_FN bool is_hint() const { return kind == kHintColour || kind == kHintRank; }

  Kind kind;
  int value = 0;   // the slot, the colour or the rank
  int offset = 0;  // of the seat that gets a hint, from the mover's
};

struct Rules {
  explicit Rules(Setup& setup)
      : players(setup.integer("num_agents", 2, {2, 5}, "The players.")),
        colours(setup.integer("num_colors", 5, {1, 16}, "The colours of the cards.")),
        ranks(setup.integer("num_ranks", 5, {1, 16}, "The ranks in each colour.")),
        hand_size(setup.integer("hand_size", players < 4 ? 5 : 4, {1, 16}, "With four or five players it is 4.")),
        info_tokens(setup.integer("max_info_tokens", 8, {0, 100}, "A hint costs one.")),
        life_tokens(setup.integer("max_life_tokens", 3, {1, 100}, "A wrong play costs one.")),
        shuffles_seats(
            setup.flag("shuffle_player_order", false, "Whether the agents are seated afresh in each game.")) {
    const std::vector<float> given =
        setup.reals("num_cards_of_rank", ranks, {1, 100}, "In each colour; by default 3, 2, ..., 2, 1.");
    std::vector<int> before{0};
    for (int id = 0; id < ids(); ++id) {
      const int rank = id % ranks;
      const float count = !given.empty() ? given[rank] : rank == 0 ? 3.f : rank + 1 < ranks ? 2.f : 1.f;
      setup.require(count == shoal::floor(count), "num_cards_of_rank", "must be whole numbers");
      before.push_back(before.back() + to_int(count));
    }
    cards = before.back();
    cards_before = setup.table(before);
    setup.require(slots() < cards, "hand_size", "leaves no card to draw; deal fewer, or add colours or ranks");
  }

  SHOAL_FN int ids() const { return colours * ranks; }
  SHOAL_FN int slots() const { return players * hand_size; }
  SHOAL_FN int copies(const auto& reader, int id) const {
    return reader.get(cards_before, id + 1) - reader.get(cards_before, id);
  }
  /// The seat `offset` places after another; `offset` is at most the number of players.
  SHOAL_FN int after(int seat, int offset) const { return seat + offset - (seat + offset >= players ? players : 0); }

  SHOAL_FN int first_colour_hint() const { return 2 * hand_size; }
  SHOAL_FN int first_rank_hint() const { return first_colour_hint() + (players - 1) * colours; }
  SHOAL_FN int wait_action() const { return first_rank_hint() + (players - 1) * ranks; }

  SHOAL_FN Move move_of(int action) const {
    if (action < 0 || action >= wait_action()) return {Move::kWait};
    if (action < hand_size) return {Move::kDiscard, action};
    if (action < first_colour_hint()) return {Move::kPlay, action - hand_size};
    const bool is_colour = action < first_rank_hint();
    const int index = action - (is_colour ? first_colour_hint() : first_rank_hint());
    const int values = is_colour ? colours : ranks;
    return {is_colour ? Move::kHintColour : Move::kHintRank, index % values, index / values + 1};
  }

  int players, colours, ranks, hand_size, info_tokens, life_tokens;
  bool shuffles_seats;
  int cards = 0;
  Table<int> cards_before;  // [ids + 1]: the cards with a lower id
};

/// What hints have said of the colour, or of the rank, of each slot's card.
struct Knowledge {
  Knowledge(Setup& setup, const std::string& trait, int slots)
      : possible(setup.per_entity<int>("may_" + trait, slots)), told(setup.per_entity<int>("told_" + trait, slots)) {}

  Field<int> possible;  // a bit for each value
  Field<int> told;
};

/// The latest move, which all players observe.
struct LastMove {
  enum Outcome { kScored = 1, kReturnedToken = 2 };

  explicit LastMove(Setup& setup)
      : action(setup.per_env<int>("last_action")),
        card(setup.per_env<int>("last_card")),
        outcome(setup.per_env<int>("last_outcome")) {}

  Variable<int> action;
  Variable<int> card;     // that was played or discarded
  Variable<int> outcome;  // of a play, its Outcome bits; of a hint, a bit for each slot that it matched
};

struct CardTable : Rules {
  CardTable(Setup& setup, const Rules& rules)
      : Rules(rules),
        deck(setup.per_entity<int>("deck", cards)),
        dealt(setup.per_env<int>("dealt")),
        hand(setup.per_entity<int>("hand", slots())),
        colour(setup, "color", slots()),
        rank(setup, "rank", slots()),
        fireworks(setup.per_entity<int>("fireworks", colours)),
        discards(setup.per_entity<int>("discards", ids())),
        info(setup.per_env<int>("info_tokens")),
        lives(setup.per_env<int>("life_tokens")),
        player(setup.per_env<int>("player")),
        last_round(setup.per_env<int>("last_round")),
        agent_at(setup.per_agent<int>("seat_order")),
        last(setup),
        unplayed(setup.per_entity<int>("unplayed", ids(), kScratch)) {}

  SHOAL_FN int seat_of(const auto& reader, int agent) const {
    int seat = 0;
    while (seat + 1 < players && reader.get(agent_at, seat) != agent) ++seat;
    return seat;
  }

  SHOAL_FN int score(const auto& reader) const {
    int total = 0;
    for (int pile = 0; pile < colours; ++pile) total += reader.get(fireworks, pile);
    return total;
  }

  /// A bit for each slot that a hint of the current player's points out.
  SHOAL_FN int matches(const auto& reader, Move hint) const {
    const int first = after(reader.get(player), hint.offset) * hand_size;
    const bool is_colour = hint.kind == Move::kHintColour;
    int bits = 0;
    for (int slot = 0; slot < hand_size; ++slot) {
      const int card = reader.get(hand, first + slot);
      if (card != kNone && (is_colour ? card / ranks : card % ranks) == hint.value) bits |= 1 << slot;
    }
    return bits;
  }

  SHOAL_FN bool is_legal(const auto& reader, Move move) const {
    if (move.is_hint()) return reader.get(info) > 0 && matches(reader, move) != 0;
    return move.kind != Move::kWait && reader.get(hand, reader.get(player) * hand_size + move.value) != kNone &&
           (move.kind == Move::kPlay || reader.get(info) < info_tokens);
  }

  Field<int> deck;
  Variable<int> dealt;
  Field<int> hand;  // [seat][slot], the oldest card first
  Knowledge colour, rank;
  Field<int> fireworks, discards;
  Variable<int> info, lives, player, last_round;
  Field<int> agent_at;  // by seat
  LastMove last;
  Field<int> unplayed;  // by id: the copies that are neither discarded nor on a pile
};

}  // namespace shoal::hanabi
