// What a player sees and may do. There is a part for each slot of each hand, and the parts share out the rest.
#pragma once

#include "table.h"

namespace shoal::hanabi {

/// Where each section of an observation starts. Seats count from the observer's own.
struct Observation {
  explicit Observation(const Rules& rules) {
    const auto take = [&](int count) { return (size += count) - count; };
    take((rules.players - 1) * rules.hand_size * rules.ids());  // the others' cards
    short_hands = take(rules.players);
    deck = take(rules.cards - rules.slots());
    fireworks = take(rules.ids());
    info = take(rules.info_tokens);
    lives = take(rules.life_tokens);
    discards = take(rules.cards);
    mover = take(rules.players);
    kind = take(Move::kWait);
    hinted_seat = take(rules.players);
    hinted_colour = take(rules.colours);
    hinted_rank = take(rules.ranks);
    matched_slots = take(rules.hand_size);
    used_slot = take(rules.hand_size);
    used_card = take(rules.ids());
    play_outcome = take(2);
    beliefs = take(rules.slots() * (rules.ids() + rules.colours + rules.ranks));
  }

  SHOAL_FN void write(auto& agent, const CardTable& table, int part) const {
    const int own_seat = table.seat_of(agent, agent.id());
    write_slot(agent, table, own_seat, part);
    write_board(agent, table, part);
    if (part == 0) write_last_move(agent, table, own_seat);

    const bool has_turn = agent.get(table.player) == own_seat;
    if (part == 0) agent.wait(!has_turn);
    for (int action = part; action <= table.wait_action(); action += table.slots())
      agent.allow(action, has_turn ? table.is_legal(agent, table.move_of(action)) : action == table.wait_action());
  }

  int size = 0;
  int short_hands, deck, fireworks, info, lives, discards;
  int mover, kind, hinted_seat, hinted_colour, hinted_rank, matched_slots, used_slot, used_card, play_outcome;
  int beliefs;

 private:
  SHOAL_FN static void write_ones(auto& agent, int first, int count) {
    SHOAL_KEEP_LOOP
    for (int index = first; index < first + count; ++index) agent.observe_at(index, 1);
  }

  /// `part` counts the slots from the observer's own hand on.
  SHOAL_FN void write_slot(auto& agent, const CardTable& table, int own_seat, int part) const {
    const int slot = (part + own_seat * table.hand_size) % table.slots();
    const int card = agent.get(table.hand, slot);
    if (card == kNone) {
      if ((part + 1) % table.hand_size == 0) agent.observe_at(short_hands + part / table.hand_size, 1);
      return;
    }
    if (part >= table.hand_size) agent.observe_at((part - table.hand_size) * table.ids() + card, 1);

    const int first = beliefs + part * (table.ids() + table.colours + table.ranks);
    const int colours = agent.get(table.colour.possible, slot), ranks = agent.get(table.rank.possible, slot);
    const auto for_candidates = [&](const auto& visit) {
      for (int colour = 0; colour < table.colours; ++colour) {
        for (int rank = 0; rank < table.ranks && (colours >> colour & 1) != 0; ++rank) {
          const int id = colour * table.ranks + rank;
          if ((ranks >> rank & 1) != 0) visit(id, agent.get(table.unplayed, id));
        }
      }
    };
    int total = 0;
    for_candidates([&](int, int copies) { total += copies; });
    const float share = 1 / to_float(shoal::max(total, 1));
    for_candidates([&](int id, int copies) { agent.observe_at(first + id, to_float(copies) * share); });
    if (const int told = agent.get(table.colour.told, slot); told != kNone)
      agent.observe_at(first + table.ids() + told, 1);
    if (const int told = agent.get(table.rank.told, slot); told != kNone)
      agent.observe_at(first + table.ids() + table.colours + told, 1);
  }

  SHOAL_FN void write_board(auto& agent, const CardTable& table, int part) const {
    const auto share_out = [&](int count, const auto& visit) {
      SHOAL_KEEP_LOOP
      for (int index = part; index < count; index += table.slots()) visit(index);
    };
    const auto write_bar = [&](int first, int length) {
      share_out(length, [&](int index) { agent.observe_at(first + index, 1); });
    };
    write_bar(deck, table.cards - agent.get(table.dealt));
    write_bar(info, agent.get(table.info));
    write_bar(lives, agent.get(table.lives));
    share_out(table.colours, [&](int colour) {
      const int height = agent.get(table.fireworks, colour);
      if (height > 0) agent.observe_at(fireworks + colour * table.ranks + height - 1, 1);
    });
    share_out(table.ids(), [&](int id) {
      write_ones(agent, discards + agent.get(table.cards_before, id), agent.get(table.discards, id));
    });
  }

  SHOAL_FN void write_last_move(auto& agent, const CardTable& table, int own_seat) const {
    const Move move = table.move_of(agent.get(table.last.action));
    if (move.kind == Move::kWait) return;
    const int seat = (agent.get(table.player) - 1 - own_seat + 2 * table.players) % table.players;
    const auto write_outcome = [&](int first, int bits) {
      for (int bit = 0; bit < bits; ++bit) agent.observe_at(first + bit, agent.get(table.last.outcome) >> bit & 1);
    };
    agent.observe_at(mover + seat, 1);
    agent.observe_at(kind + move.kind, 1);
    if (move.is_hint()) {
      agent.observe_at(hinted_seat + table.after(seat, move.offset), 1);
      agent.observe_at((move.kind == Move::kHintColour ? hinted_colour : hinted_rank) + move.value, 1);
      write_outcome(matched_slots, table.hand_size);
    } else {
      agent.observe_at(used_slot + move.value, 1);
      agent.observe_at(used_card + agent.get(table.last.card), 1);
      write_outcome(play_outcome, 2);
    }
  }
};

}  // namespace shoal::hanabi
