#include <numbers>
#include <set>

#include "engine/report/formats.h"
#include "engine/report/gif_encoder.h"
#include "engine/report/image.h"
#include "engine/report/recording.h"
#include "kernels/device/cpu/cpu_queue.h"
#include "support/fixtures.h"

namespace shoal::engine {
namespace {

using test::refuses;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Colour kBlack{0, 0, 0}, kWhite{255, 255, 255};

Recording watch(const std::string& env, int most_steps = 100, std::int64_t most_values = 10'000'000) {
  const Settings settings = read_settings(Config::parse("env: " + env));
  kernels::cpu::CpuQueue queue(1);
  return record(settings, queue, {.episodes = 2}, {RecordingPlan::Purpose::kWatching, most_steps, most_values});
}

double painted_area(const Shape& shape) {
  double area = 0;
  for (const std::uint32_t pixel : paint_image(64, 64, kBlack, {shape})) area += (pixel & 255) / 255.0;
  return area;
}

TEST(Drawing, ReadsTheStateOfEachStepAndLeavesOutWhatIsNotFinite) {
  const Episode episode = watch("{name: test_easel}").episodes.back();
  ASSERT_EQ(episode.drawings.size(), 4);
  for (int time = 0; const Drawing& drawing : episode.drawings) {
    ASSERT_EQ(drawing.size(), 2);
    EXPECT_THAT(drawing[0].points, ElementsAre(testing::FieldsAre(2 * time, 11)));
    EXPECT_EQ(drawing[0].size, 0.25f);
    EXPECT_EQ(drawing[1].text, "</script>" + std::to_string(time++));
  }
  EXPECT_NEAR(episode.view.low.x, -0.5, 0.2);  // it asked for no view, so its shapes give one
  EXPECT_NEAR(episode.view.high.x, 6.5, 0.2);
}

TEST(Drawing, NamesABadRead) {
  EXPECT_THAT([] { watch("{name: test_easel, mistake: scratch}"); }, refuses("reads spare", "kScratch"));
  EXPECT_THAT([] { watch("{name: test_easel, mistake: index}"); }, refuses("position at index 2", "2 entries"));
  EXPECT_THAT([] { watch("{name: test_easel, mistake: table}"); }, refuses("table", "index -1"));
}

TEST(Drawing, AnEnvironmentWithoutOneShowsItsValues) {
  const Episode episode = watch("{name: test_metronome}").episodes.front();
  std::vector<std::string> texts;
  for (const Shape& shape : episode.drawings.back()) {
    if (!shape.text.empty()) texts.push_back(shape.text);
  }
  const int period = episode.words.front().front();
  EXPECT_THAT(texts, ElementsAre("state: period", std::to_string(period), "actions: agent", "0", "rewards: agent",
                                 4 % period == 0 ? "5" : "0"));
}

TEST(Recording, StopsAtItsLimitsAndSaysSo) {
  const Recording brief = watch("{name: test_easel}", 4);
  EXPECT_EQ(brief.episodes[0].ending, Episode::kTruncated);
  EXPECT_EQ(brief.episodes[1].ending, Episode::kCut);
  EXPECT_THAT(brief.notes, ElementsAre("Stopped after step 1 of episode 2, at the limit of 4 steps."));
  EXPECT_THAT(watch("{name: test_easel}", 6).notes, testing::IsEmpty());

  const Recording flooded = watch("{name: test_easel, mistake: flood}", 100, 1000);
  EXPECT_EQ(flooded.steps(), 1);
  EXPECT_EQ(flooded.episodes[0].drawings[0].size(), 100'000);
  EXPECT_THAT(flooded.notes, ElementsAre(HasSubstr("1000 values"), HasSubstr("100000 shapes")));
  EXPECT_THAT([] { watch("{name: test_easel}", 100, 10); }, refuses("one step of test_easel", "smaller"));
}

TEST(Image, ShapesCoverTheirArea) {
  constexpr double kPi = std::numbers::pi;
  EXPECT_NEAR(painted_area(Shape::circle({30.3f, 31.8f}, 10.4f, kWhite)), kPi * 10.4 * 10.4,
              3);  // Cairo flattens a curve to within 0.1 pixels.
  EXPECT_NEAR(painted_area(Shape::circle({0, 64}, 20, kWhite.faded(0.2f))), 0.2 * kPi * 100, 1);
  EXPECT_NEAR(painted_area(Shape::line({10, 10}, {40, 50}, 3, kWhite)), 150 + kPi * 2.25, 1);
  EXPECT_NEAR(painted_area(Shape::polygon({{5.5f, 5.25f}, {45.5f, 5.25f}, {20, 30.25f}}, kWhite)), 500, 1);
  EXPECT_NEAR(painted_area(Shape::polygon({{0, 0}, {20, 20}, {20, 0}, {0, 20}}, kWhite)), 200, 1);
  EXPECT_EQ(painted_area(Shape::polygon({{-6e4f, -6e4f}, {6e4f, -6e4f}, {0, 6e4f}}, kWhite)), 64 * 64);
  EXPECT_EQ(painted_area(Shape::circle({-6e4f, 6e4f}, 5, kWhite)), 0);
}

TEST(Image, EveryPrintableCharacterLooksDifferent) {
  std::set<std::vector<std::uint32_t>> pictures;
  for (char character = ' '; character <= '~'; ++character) {
    if (character == 'l') continue;  // As in many faces without serifs, it has the shape of I.
    pictures.insert(paint_image(16, 24, kBlack, {Shape::label({8, 12}, 18, {character}, kWhite)}));
  }
  EXPECT_EQ(pictures.size(), 94);
}

TEST(Image, ShowsAnyTextAtAnySize) {
  const auto area = [](const std::string& text, float height) {
    return painted_area(Shape::label({32, 32}, height, text, kWhite));
  };
  EXPECT_NEAR(area("é", 40), area("e", 40) + area("´", 40), 5);
  EXPECT_EQ(area("\xff", 18), area("\uFFFD", 18));
  EXPECT_NEAR(area(std::string(1'000'001, 'H'), 40), area("HHHH", 40), 10);
  EXPECT_EQ(area("", 18), 0);
  EXPECT_LT(area("H", 0), 1);
}

TEST(Image, ShowsItsPartOfAShapeFarLargerThanTheView) {
  constexpr int kSide = 480;
  const auto share = [](const Shape& shape) {
    const Shape projected = Lens({{-1, -1}, {1, 1}}, {kSide, kSide}).project(shape);
    return std::ranges::count(paint_image(kSide, kSide, kBlack, {projected}), 0xffffff) / double{kSide * kSide};
  };
  constexpr float kFar = 1e9f;
  EXPECT_NEAR(share(Shape::polygon({{-kFar, -kFar}, {kFar, kFar}, {-kFar, kFar}}, kWhite)), 0.5, 0.01);
  EXPECT_NEAR(share(Shape::line({-kFar, -kFar}, {kFar, kFar}, std::numbers::sqrt2_v<float>, kWhite)), 0.75, 0.01);
  EXPECT_EQ(share(Shape::line({-kFar, -kFar}, {kFar, kFar}, kFar, kWhite)), 1);
  EXPECT_EQ(share(Shape::circle({0, 0}, kFar, kWhite)), 1);
  EXPECT_NEAR(share(Shape::circle({100, 0}, 100, kWhite)), 0.5, 0.01);
}

TEST(Palette, KeepsFlatColoursAndASmallBrightOne) {
  Palette palette({{0x101010, 100'000}, {0x111111, 500}, {0x121212, 500}, {0xff0000, 3}}, 2);
  EXPECT_THAT(palette.colours(), ElementsAre(0x101010, 0xff0000));
  EXPECT_THAT(palette.match({0x121212, 0x121212, 0xe01010, 0}), ElementsAre(0, 0, 1, 0));
}

TEST(RunReport, ReplaysAnOrdinaryRunAndSparesAHugeOne) {
  const auto report_of = [](const std::string& yaml) {
    const test::TemporaryFolder scratch;
    train(Config::parse(yaml + "\ndevice: cpu\nnum_envs: 1\ntrain: {iterations: 1, rollout_steps: 1}"),
          {scratch / "run"});
    return test::read_bytes(scratch / "run" / "report.html");
  };
  EXPECT_THAT(report_of("env: {name: test_easel}"), HasSubstr("\\u003c/script>3"));
  EXPECT_THAT(report_of("env: {name: mpe_spread, N: 700}\npolicies: {agent: {epochs: 1}}"),
              HasSubstr("too large to play"));
}

}  // namespace
}  // namespace shoal::engine
