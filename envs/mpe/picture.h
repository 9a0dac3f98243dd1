// What the MPE environments' drawings share.
#pragma once

#include "physics.h"

namespace shoal::mpe {

/// The square that episodes start in. Nothing keeps an agent there.
inline void draw_floor(Canvas& canvas) {
  canvas.view({-1.2f, -1.2f}, {1.2f, 1.2f});
  canvas.rectangle({-1, -1}, {1, 1}, colours::kWhite.faded(0.05f));
}

inline void draw_landmark(Canvas& canvas, Vec2 centre, float radius, Colour colour) {
  const auto diamond = [&](float reach, Colour fill) {
    canvas.polygon({centre + Vec2{reach, 0}, centre + Vec2{0, reach}, centre - Vec2{reach, 0}, centre - Vec2{0, reach}},
                   fill);
  };
  diamond(2.2f * radius, colour.faded(0.2f));
  diamond(1.2f * radius, colour);
}

/// With a wake that shows its velocity. The view widens to keep it in sight.
inline void draw_agent(Canvas& canvas, const Bodies& bodies, int id, float radius, Colour colour) {
  const Vec2 centre = canvas.get(bodies.pos, id);
  const float reach = shoal::max(shoal::abs(centre.x), shoal::abs(centre.y)) + radius + 0.05f;
  canvas.view({-reach, -reach}, {reach, reach});
  canvas.line(centre, centre - canvas.get(bodies.vel, id) * (1.5f * kTimeStep), 1.6f * radius, colour.faded(0.2f));
  canvas.circle(centre, radius, colour.faded(0.8f));
}

}  // namespace shoal::mpe
