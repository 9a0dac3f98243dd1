// Drawing an environment, for `shoal replay` and reports.
#pragma once

#include <shoal/detail/snapshot_view.h>
#include <shoal/entity.h>

#include <string>
#include <vector>

namespace shoal {

struct Colour {
  /// With its opacity scaled by `share`, from 0 to 1.
  Colour faded(float share) const {
    return {red, green, blue,
            static_cast<std::uint8_t>(share > 0 ? to_float(int{opacity}) * shoal::min(share, 1.f) : 0)};
  }

  std::uint8_t red = 0, green = 0, blue = 0, opacity = 255;
};

/// These stand out from the dark background, and from each other.
namespace colours {
inline constexpr Colour kBlue{56, 189, 248};
inline constexpr Colour kRed{251, 99, 110};
inline constexpr Colour kGreen{74, 222, 128};
inline constexpr Colour kYellow{251, 200, 60};
inline constexpr Colour kPurple{183, 148, 250};
inline constexpr Colour kGrey{122, 138, 162};
inline constexpr Colour kWhite{236, 242, 250};
}  // namespace colours

/// What an environment's `draw` is given, on the host, before the first step and after each. Lengths are in the world's
/// own units, and y points up. Later shapes cover earlier ones; one with a value that is not finite is left out.
class Canvas {
 public:
  virtual ~Canvas() = default;

  /// Reads state as a phase does, but always as one `float`, `int` or `Vec2`. Scratch state or a bad index is an error.
  template <class Handle, class... Index>
  SHOAL_FN auto get(const Handle& handle, int first, Index... more) const {
    return StateAccess(view_, 0).get(handle, first, more...);
  }
  template <class T>
  SHOAL_FN T get(Variable<T> variable) const {
    return get(variable.field, 0);
  }
  /// The group of an agent, as `Setup::group` numbered it.
  SHOAL_FN int group(int agent) const {
    return view_.in_range(detail::Bound::kAgent, agent, view_.args().shape.agents) ? view_.seat(agent).group : 0;
  }
  /// Steps taken in this episode.
  SHOAL_FN int time() const { return get(view_.args().shape.fields.episode_step); }

  /// Brings the rectangle between two corners into the picture. An episode has one view, which encloses every rectangle
  /// that was asked for, or every shape if there was none.
  virtual void view(Vec2 corner, Vec2 opposite) = 0;

  virtual void circle(Vec2 centre, float radius, Colour colour) = 0;
  /// With round ends.
  virtual void line(Vec2 from, Vec2 to, float width, Colour colour) = 0;
  virtual void polygon(const std::vector<Vec2>& corners, Colour colour) = 0;
  void rectangle(Vec2 corner, Vec2 opposite, Colour colour) {
    polygon({corner, {opposite.x, corner.y}, opposite, {corner.x, opposite.y}}, colour);
  }
  /// One line of UTF-8, whose Latin characters are each 0.6 of `height` wide.
  virtual void text(Vec2 centre, float height, const std::string& text, Colour colour) = 0;

 protected:
  explicit Canvas(const detail::SnapshotView& view) : view_(view) {}

 private:
  detail::SnapshotView view_;
};

}  // namespace shoal
