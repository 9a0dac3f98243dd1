// What a player sees and may do.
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

  SHOAL_FN void write(const auto& agent, ThreadGroup threads, const CardTable& table) const {
    const int own_seat = table.seat_of(agent, agent.id());
    const bool has_turn = agent.get(table.player) == own_seat;
    threads.each(table.slots(), [&](int place) { write_slot(agent, table, own_seat, place); });
    write_board(agent, threads, table);
    threads.once([&] {
      write_last_move(agent, table, own_seat);
      agent.wait(!has_turn);
      agent.allow(table.wait_action(), !has_turn);
    });
    if (has_turn) return allow_moves(agent, threads, table);
    threads.each(table.wait_action(), [&](int action) { agent.allow(action, false); });
  }

  int size = 0;
  int short_hands, deck, fireworks, info, lives, discards;
  int mover, kind, hinted_seat, hinted_colour, hinted_rank, matched_slots, used_slot, used_card, play_outcome;
  int beliefs;

 private:
  SHOAL_FN static void allow_moves(const auto& agent, ThreadGroup threads, const CardTable& table) {
    threads.each(table.hand_size, [&](int slot) {
      agent.allow(slot, table.is_legal(agent, {Move::kDiscard, slot}));
      agent.allow(table.hand_size + slot, table.is_legal(agent, {Move::kPlay, slot}));
    });
    for (int other = 0; other + 1 < table.players; ++other) {
      const int hintable = table.hintable(agent, other + 1);
      const auto allow_hints = [&](Move::Kind kind, int first, int values) {
        threads.each(values, [&](int value) {
          agent.allow(first + other * values + value, (hintable & Rules::traits_of({kind, value})) != 0);
        });
      };
      allow_hints(Move::kHintColour, table.first_colour_hint(), table.colours);
      allow_hints(Move::kHintRank, table.first_rank_hint(), table.ranks);
    }
  }

  /// `place` counts the slots from the observer's own hand on.
  SHOAL_FN void write_slot(const auto& agent, const CardTable& table, int own_seat, int place) const {
    const int unwrapped = place + own_seat * table.hand_size;
    const int slot = unwrapped - (unwrapped >= table.slots() ? table.slots() : 0);
    const int card = agent.get(table.hand, slot);
    if (card == kNone) {
      if ((place + 1) % table.hand_size == 0) agent.observe_at(short_hands + place / table.hand_size, 1);
      return;
    }
    if (place >= table.hand_size) agent.observe_at((place - table.hand_size) * table.ids() + card, 1);

    const int first = beliefs + place * (table.ids() + table.colours + table.ranks);
    const float share = agent.get(table.share, slot);
    table.for_candidates(agent, slot,
                         [&](int id, int copies) { agent.observe_at(first + id, to_float(copies) * share); });
    const auto write_told = [&](int section, int told) {
      agent.observe_at(first + section + shoal::max(told, 0), told != kNone);
    };
    write_told(table.ids(), agent.get(table.colour.told, slot));
    write_told(table.ids() + table.colours, agent.get(table.rank.told, slot));
  }

  SHOAL_FN void write_board(const auto& agent, ThreadGroup threads, const CardTable& table) const {
    const auto write_bar = [&](int first, int length) {
      threads.each(length, [&](int index) { agent.observe_at(first + index, 1); });
    };
    write_bar(deck, table.cards - agent.get(table.dealt));
    write_bar(info, agent.get(table.info));
    write_bar(lives, agent.get(table.lives));
    threads.each(table.colours, [&](int colour) {
      const int height = agent.get(table.fireworks, colour);
      agent.observe_at(fireworks + colour * table.ranks + shoal::max(height - 1, 0), height > 0);
    });
    threads.each(table.ids(), [&](int id) {
      SHOAL_KEEP_LOOP
      for (int copy = agent.get(table.discards, id) - 1; copy >= 0; --copy)
        agent.observe_at(discards + agent.get(table.cards_before, id) + copy, 1);
    });
  }

  SHOAL_FN void write_last_move(const auto& agent, const CardTable& table, int own_seat) const {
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
