#include "engine/report/frame_renderer.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <algorithm>

namespace shoal::engine {
namespace {

class CollectingCanvas final : public Canvas {
 public:
  CollectingCanvas(const detail::SnapshotView& snapshot, Drawing& drawing, Box& view)
      : Canvas(snapshot), drawing_(drawing), view_(view) {}

  void view(Vec2 corner, Vec2 opposite) override {
    view_.take_in(corner);
    view_.take_in(opposite);
  }
  void circle(Vec2 centre, float radius, Colour colour) override { add(Shape::circle(centre, radius, colour)); }
  void line(Vec2 from, Vec2 to, float width, Colour colour) override { add(Shape::line(from, to, width, colour)); }
  void polygon(const std::vector<Vec2>& corners, Colour colour) override { add(Shape::polygon(corners, colour)); }
  void text(Vec2 centre, float height, const std::string& text, Colour colour) override {
    add(Shape::label(centre, height, text, colour));
  }

  bool has_dropped_shapes() const { return has_dropped_shapes_; }

 private:
  void add(Shape shape) {
    if (!shape.is_drawable()) return;
    has_dropped_shapes_ = drawing_.size() == FrameRenderer::kMaxShapes;
    if (!has_dropped_shapes_) drawing_.push_back(std::move(shape));
  }

  Drawing& drawing_;
  Box& view_;
  bool has_dropped_shapes_ = false;
};

}  // namespace

StateWords state_of(const Shard& shard, int env) {
  const std::vector<int> downloaded = shard.download_state();
  StateWords state(shard.environment().spec.state.size());
  for (int part = 0; part < std::ssize(state); ++part) {
    const std::vector<int> all = shard.read_state(downloaded, part);
    const std::ptrdiff_t size = std::ssize(all) / shard.envs().size();
    state[part].assign(all.begin() + env * size, all.begin() + (env + 1) * size);
  }
  return state;
}

FrameRenderer::FrameRenderer(const Environment& env) : env_(env), words_(env.shape.state_words), kept_(words_.size()) {
  for (const Region& region : env.regions) {
    std::fill_n(kept_.begin() + region.offset, region.spec.count * region.spec.components, region.lifetime == kKept);
  }
}

Drawing FrameRenderer::draw(const StateWords& state, Box& view) {
  return with_canvas(state, view, [&](const void* object, Canvas& canvas) { env_.hooks.draw(object, canvas); });
}

std::string FrameRenderer::describe(const StateWords& state, int agent) {
  std::string text;
  Box view;
  with_canvas(state, view,
              [&](const void* object, Canvas& canvas) { text = env_.hooks.describe(object, canvas, agent); });
  return text;
}

Drawing FrameRenderer::with_canvas(const StateWords& state, Box& view,
                                   const std::function<void(const void*, Canvas&)>& visit) {
  for (std::size_t part = 0; part < state.size(); ++part) {
    const StateSpec& spec = env_.spec.state[part];
    for (int word = 0; word < std::ssize(state[part]); ++word) {
      words_[env_.state_offsets[part] + word % spec.components * spec.count + word / spec.components] =
          state[part][word];
    }
  }
  detail::SimArgs args{};
  args.shape = env_.shape;
  args.state = words_.data();
  args.constants = env_.constants.data();

  detail::Misread misread;
  Drawing drawing;
  CollectingCanvas canvas({args, kept_.data(), misread}, drawing, view);
  const detail::Variants& variants = env_.shape.variants;
  visit(env_.variant(variants.count > 1 ? words_[variants.chosen.field.offset] : 0), canvas);
  if (misread.happened) refuse(misread);
  has_dropped_shapes_ |= canvas.has_dropped_shapes();
  return drawing;
}

void FrameRenderer::refuse(const detail::Misread& misread) const {
  const auto region = std::ranges::find_if(env_.regions, [&](const Region& each) {
    return misread.offset >= each.offset && misread.offset < each.offset + each.spec.count * each.spec.components;
  });
  const std::string name = region != env_.regions.end() && misread.size > 0 ? region->spec.name : "a table or a list";
  if (misread.index < 0 || misread.index >= misread.size) {
    throw ConfigError(fmt::format("the `draw` of {} reads {} at index {}, but it has {} entries", env_.spec.name, name,
                                  misread.index, misread.size));
  }
  throw ConfigError(fmt::format(
      "the `draw` of {} reads {}, which is scratch and does not outlast a step; declare it without kScratch",
      env_.spec.name, name));
}

}  // namespace shoal::engine
