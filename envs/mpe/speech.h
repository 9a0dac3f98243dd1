// What the MPE games of communication share: two agents, three coloured landmarks, and a word from each.
#pragma once

#include "physics.h"

namespace shoal::mpe {

inline constexpr int kColours = 3;

class Speech {
 public:
  Speech() = default;
  Speech(Setup& setup, int words)
      : words_(words),
        mute_(setup.flag("mute", false, "Cut the messages off, to see what they are worth.")),
        said_(setup.per_entity<float>("comm", 2 * words)) {}

  /// `weight(word)` gives each part of the message.
  SHOAL_FN void say(const auto& agent, const auto& weight) const {
    for (int word = 0; word < words_; ++word)
      agent.set(said_, agent.id() * words_ + word, mute_ ? agent.real(0) : weight(word));
  }

  SHOAL_FN void fall_silent(auto& world) const {
    world.each(2 * words_, [&](auto& word) { word.set(said_, 0.f); });
  }

  SHOAL_FN void listen(auto& agent) const {
    for (int word = 0; word < words_; ++word) agent.observe(agent.get(said_, (1 - agent.id()) * words_ + word));
  }

 private:
  int words_ = 0;
  bool mute_ = false;
  Field<float> said_;  // [agent][word]
};

/// Landmark i is bright in channel i.
SHOAL_FN void observe_colour(auto& agent, auto landmark, float bright, float dim) {
  for (int channel = 0; channel < kColours; ++channel)
    agent.observe(landmark == channel ? agent.real(bright) : agent.real(dim));
}

}  // namespace shoal::mpe
