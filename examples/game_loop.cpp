// A trained policy inside a game that has physics of its own. Run train_with_a_callback first.
#include <shoal/policy.h>

#include <array>
#include <cmath>
#include <iostream>

namespace {

struct Game {
  void advance(bool push_right) {
    constexpr float kGravity = 9.8f, kMass = 1.1f, kPoleMass = 0.1f, kHalfLength = 0.5f, kFrame = 0.02f;
    const float sine = std::sin(angle);
    const float cosine = std::cos(angle);
    const float thrust = ((push_right ? 10.f : -10.f) + kPoleMass * kHalfLength * spin * spin * sine) / kMass;
    const float turning =
        (kGravity * sine - cosine * thrust) / (kHalfLength * (4.f / 3 - kPoleMass * cosine * cosine / kMass));
    position += kFrame * speed;
    speed += kFrame * (thrust - kPoleMass * kHalfLength * turning * cosine / kMass);
    angle += kFrame * spin;
    spin += kFrame * turning;
  }

  bool is_over() const { return std::abs(position) > 2.4f || std::abs(angle) > 0.2f; }

  float position = 0, speed = 0, angle = 0.04f, spin = 0;
};

}  // namespace

int main() try {
  constexpr int kFrames = 400;
  shoal::Policy player = shoal::Policy::load("runs/cartpole");  // acts on the CPU, on this thread

  Game game;
  int frame = 0;
  for (; frame < kFrames && !game.is_over(); ++frame) {
    const std::array observation{game.position, game.speed, game.angle, game.spin};
    std::array<int, 1> action{};
    player.act(observation, action, {.greedy = true});
    game.advance(action[0] == 1);
  }

  std::cout << "The pole stayed up for " << frame << " of " << kFrames << " frames\n";
  return frame == kFrames ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
