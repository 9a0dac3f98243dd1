// What Kuhn's and Leduc poker share.
#pragma once

#include "duel.h"

namespace shoal::games {

/// Sets each value of `cards` to a different card of the deck.
SHOAL_FN void deal(auto& env, Field<int> cards, int deck) {
  int dealt = 0;  // a bit for each card
  for (int place = 0; place < cards.count; ++place) {
    int card = 0;
    for (int skipped = env.uniform_int(deck - place); (dealt >> card & 1) != 0 || skipped-- > 0;) ++card;
    dealt |= 1 << card;
    env.set(cards, place, card);
  }
}

SHOAL_FN void observe_one_hot(auto& agent, int index, int size) {
  for (int each = 0; each < size; ++each) agent.observe(each == index ? 1.f : 0.f);
}

inline std::string rank_name(int rank) { return {"JQK"[rank]}; }

inline void draw_card(Canvas& canvas, Vec2 centre, int rank, Colour colour) {
  canvas.rectangle(centre - Vec2{0.5f, 0.7f}, centre + Vec2{0.5f, 0.7f}, colour);
  canvas.text(centre, 0.9f, rank_name(rank), kInk.faded(colour.opacity == 255 ? 1 : 0));
}

/// A player's card, over their chips in the pot. A dot marks whose turn it is.
inline void draw_player(Canvas& canvas, int agent, int rank, int chips, bool moves) {
  constexpr int kMostChips = 13, kChipsInRow = 5;
  const float x = agent == 0 ? -2.f : 2.f;
  canvas.view({-3.2f, -2.4f}, {3.2f, 1.6f});
  draw_card(canvas, {x, 0}, rank, Duel::colour_of(agent));
  canvas.circle({x, 1.1f}, 0.12f, colours::kWhite.faded(moves ? 1 : 0));
  for (int chip = 0; chip < kMostChips; ++chip) {
    const int row = chip / kChipsInRow, column = chip % kChipsInRow;
    canvas.circle({x + 0.36f * to_float(column - 2), -1.15f - 0.36f * to_float(row)}, 0.15f,
                  colours::kGreen.faded(chip < chips ? 1 : 0));
  }
}

}  // namespace shoal::games
