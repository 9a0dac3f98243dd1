// Draws a point that walks to the right, and makes the mistakes that a `draw` can make.
#include <shoal/environment.h>

namespace shoal::test {
namespace {

class Easel {
 public:
  static constexpr const char* summary = "Draws, and can get it wrong.";

  explicit Easel(Setup& setup)
      : mistake_(setup.choice("mistake", kNone, {"none", "scratch", "index", "table", "flood"}, "What `draw` does.")),
        radii_(setup.table(std::vector{0.5f, 0.25f})) {
    setup.time_limit(3);
    setup.add_agents(setup.group("agent", 1, ActionSpace::discrete(1)), 2);
    spare_ = setup.per_agent<float>("spare", kScratch);
    position_ = setup.per_agent<Vec2>("position");
  }

  SHOAL_FN void reset(auto& world) const {
    world.each_agent([&](auto& agent) { agent.set(position_, Vec2{0, 10 + to_float(agent.id())}); });
  }
  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) { agent.set(position_, agent.get(position_) + Vec2{2, 0}); });
  }
  SHOAL_FN void observe(auto& agent) const { agent.observe(0.f); }

  void draw(Canvas& canvas) const {
    canvas.circle(canvas.get(position_, mistake_ == kIndex ? 2 : 1), canvas.get(radii_, mistake_ == kTable ? -1 : 1),
                  colours::kRed);
    canvas.circle({kInfinity, 0}, 1, colours::kRed);
    canvas.text({3, 11}, 0.1f, "</script>" + std::to_string(canvas.time()), colours::kWhite);
    if (mistake_ == kReadScratch) canvas.get(spare_, 0);
    for (int i = 0; mistake_ == kFlood && i < 200'000; ++i) canvas.circle({0, 11}, 0.1f, colours::kBlue);
  }

 private:
  static constexpr int kNone = 0, kReadScratch = 1, kIndex = 2, kTable = 3, kFlood = 4;

  int mistake_;
  Table<float> radii_;
  Field<float> spare_;
  Field<Vec2> position_;
};

}  // namespace

SHOAL_ENVIRONMENT(Easel)

}  // namespace shoal::test
