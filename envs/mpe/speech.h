// What the MPE games of communication share: two agents, three coloured landmarks, and a word from each.
#pragma once

#include "physics.h"
#include "picture.h"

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

  /// The agent's loudest word, as a letter in a bubble above it.
  void draw(Canvas& canvas, const Bodies& bodies, int agent) const {
    const auto weight = [&](int word) { return canvas.get(said_, agent * words_ + word); };
    int loudest = 0;
    for (int word = 1; word < words_; ++word) loudest = weight(word) > weight(loudest) ? word : loudest;
    if (weight(loudest) <= 0) return;
    const Vec2 bubble = canvas.get(bodies.pos, agent) + Vec2{0.1f, 0.19f};
    canvas.view(bubble - Vec2{0.1f, 0.1f}, bubble + Vec2{0.1f, 0.1f});
    canvas.polygon({bubble - Vec2{0.07f, 0.11f}, bubble - Vec2{0.06f, 0}, bubble - Vec2{0, 0.06f}}, colours::kWhite);
    canvas.circle(bubble, 0.075f, colours::kWhite);
    canvas.text(bubble, 0.11f, {static_cast<char>('A' + loudest)}, Colour{});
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

inline Colour colour_of(int landmark) {
  return landmark == 0 ? colours::kRed : landmark == 1 ? colours::kGreen : colours::kBlue;
}

inline void draw_coloured_landmarks(Canvas& canvas, const Bodies& bodies) {
  for (int id = 0; id < kColours; ++id) draw_landmark(canvas, bodies.landmark(canvas, id), 0.05f, colour_of(id));
}

}  // namespace shoal::mpe
