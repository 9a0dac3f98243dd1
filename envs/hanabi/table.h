// Hanabi's rules and state. Hands are numbered by seat, and a card's id is colour * ranks + rank.
#pragma once

#include <shoal/environment.h>

namespace shoal::hanabi {

inline constexpr int kNone = -1;
inline constexpr int kMostValues = 16;  // colours, or ranks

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
        colours(setup.integer("num_colors", 5, {1, kMostValues}, "The colours of the cards.")),
        ranks(setup.integer("num_ranks", 5, {1, kMostValues}, "The ranks in each colour.")),
        hand_size(setup.integer("hand_size", players < 4 ? 5 : 4, {1, 16}, "With four or five players it is 4.")),
        info_tokens(setup.integer("max_info_tokens", 8, {0, 100}, "A hint costs one.")),
        life_tokens(setup.integer("max_life_tokens", 3, {1, 100}, "A wrong play costs one.")),
        shuffles_seats(
            setup.flag("shuffle_player_order", false, "Whether the agents are seated afresh in each game.")) {
    setup.derived_defaults({"hand_size"});
    const std::vector<float> given =
        setup.reals("num_cards_of_rank", ranks, {1, 100}, "In each colour; by default 3, 2, ..., 2, 1.");
    std::vector<int> before{0}, bits, sorted_deck;
    for (int id = 0; id < ids(); ++id) {
      const int rank = id % ranks;
      const float count = !given.empty() ? given[rank] : rank == 0 ? 3.f : rank + 1 < ranks ? 2.f : 1.f;
      setup.require(count == shoal::floor(count), "num_cards_of_rank", "must be whole numbers");
      before.push_back(before.back() + to_int(count));
      sorted_deck.resize(before.back(), id);
      bits.push_back(traits_of(1 << id / ranks, 1 << rank));
    }
    cards = before.back();
    cards_before = setup.table(before);
    id_of_card = setup.table(sorted_deck);
    traits = setup.table(bits);
    setup.require(slots() < cards, "hand_size", "leaves no card to draw; deal fewer, or add colours or ranks");
  }

  /// A set of colours and a set of ranks, as the bits of one word.
  SHOAL_FN static int traits_of(int colour_bits, int rank_bits) { return colour_bits | rank_bits << kMostValues; }
  SHOAL_FN static int traits_of(Move hint) {
    return hint.kind == Move::kHintColour ? traits_of(1 << hint.value, 0) : traits_of(0, 1 << hint.value);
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
  Table<int> id_of_card;    // of a sorted deck
  Table<int> traits;        // by id: the bits of its colour and its rank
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
        unplayed(setup.per_entity<int>("unplayed", ids(), kScratch)),
        share(setup.per_entity<float>("share", slots(), kScratch)) {}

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

  SHOAL_FN int traits_in(const auto& reader, int slot) const {
    const int card = reader.get(hand, slot);
    return card != kNone ? reader.get(traits, card) : 0;
  }

  /// The traits that the current player may point out to the seat `offset` places on.
  SHOAL_FN int hintable(const auto& reader, int offset) const {
    const int first = after(reader.get(player), offset) * hand_size;
    int bits = 0;
    SHOAL_KEEP_LOOP
    for (int slot = first; slot < first + hand_size; ++slot) bits |= traits_in(reader, slot);
    return reader.get(info) > 0 ? bits : 0;
  }

  SHOAL_FN bool is_legal(const auto& reader, Move move) const {
    if (move.is_hint()) return (hintable(reader, move.offset) & traits_of(move)) != 0;
    return move.kind != Move::kWait && reader.get(hand, reader.get(player) * hand_size + move.value) != kNone &&
           (move.kind == Move::kPlay || reader.get(info) < info_tokens);
  }

  /// Calls `visit(id, copies)` for every id, with its unplayed copies if the hints allow it in the slot, and else 0.
  SHOAL_FN void for_candidates(const auto& reader, int slot, const auto& visit) const {
    const int ruled_out = ~traits_of(reader.get(colour.possible, slot), reader.get(rank.possible, slot));
    // A mask in place of a branch lets the compiler use vectors.
    for (int id = 0; id < ids(); ++id)
      visit(id, reader.get(unplayed, id) & -((reader.get(traits, id) & ruled_out) == 0));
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
  Field<float> share;   // by slot: 1 over the sum of its candidates' unplayed copies
};

}  // namespace shoal::hanabi
