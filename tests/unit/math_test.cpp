#include <shoal/math.h>

#include <cmath>
#include <numbers>
#include <set>

#include "kernels/nn/shuffle.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

TEST(Math, StaysWithinItsStatedErrors) {
  Dice dice(1);
  for (int i = 0; i < 100'000; ++i) {
    const float angle = dice.real(-1, 1) * (i % 2 == 0 ? 8 : 8191);
    ASSERT_NEAR(shoal::sin(angle), std::sin(double{angle}), 2e-7) << angle;
    ASSERT_NEAR(shoal::cos(angle), std::cos(double{angle}), 2e-7) << angle;
    ASSERT_EQ(shoal::floor(angle), std::floor(angle));
    const float power = dice.real(-1, 1) * (i % 2 == 0 ? 1 : 86);
    ASSERT_NEAR(shoal::exp(power) / std::exp(double{power}), 1, 3e-7) << power;
    const float positive = std::exp(power);
    ASSERT_NEAR(shoal::log(positive), std::log(double{positive}), 3e-7 * std::abs(std::log(double{positive})))
        << positive;
  }
}

TEST(Math, AnglesAndPowersStayWithinTheirStatedErrors) {
  Dice dice(4);
  for (int i = 0; i < 100'000; ++i) {
    const float x = dice.real(-10, 10);
    const float y = dice.real(-10, 10);
    ASSERT_NEAR(shoal::atan2(y, x), std::atan2(double{y}, double{x}), 5e-7) << x << ' ' << y;
    ASSERT_NEAR(shoal::tanh(x), std::tanh(double{x}), 3e-7) << x;
    ASSERT_NEAR(std::remainder(shoal::wrap_angle(x) - double{x}, 2 * std::numbers::pi), 0, 1e-6) << x;
    ASSERT_LE(std::abs(shoal::wrap_angle(x)), kPi + 1e-6);
    const float base = std::abs(x) + 0.01f;
    ASSERT_NEAR(shoal::pow(base, y) / std::pow(double{base}, double{y}), 1, 3e-7 * (1 + std::abs(y * std::log(base))));
  }
  EXPECT_EQ(shoal::atan2(0.f, 0.f), 0);
}

TEST(Math, EdgesFollowTheCLibrary) {
  for (const float x : {-3.f, -0.5f, 0.f, 2.f}) {
    EXPECT_THAT(shoal::log(x), testing::NanSensitiveFloatEq(std::log(x))) << x;
    for (const float y : {0.f, 0.1f, 2.f, 3.f}) {
      EXPECT_THAT(shoal::pow(x, y), testing::NanSensitiveFloatNear(std::pow(x, y), 1e-4f)) << x << ' ' << y;
    }
  }
  EXPECT_EQ(shoal::log(kInfinity), kInfinity);
  EXPECT_EQ(shoal::abs(-3), 3);
}

TEST(Math, LanesGiveTheBitsOfScalars) {
  Dice dice(2);
  const auto formula = [](auto x) { return shoal::log(shoal::exp(shoal::sin(x)) + shoal::sqrt(shoal::abs(x))); };
  for (int i = 0; i < 1000; ++i) {
    const std::vector<float> values = dice.reals(detail::kLanes, -50, 50);
    const detail::FloatLanes results = formula(detail::load_lanes(values.data()));
    for (int lane = 0; lane < detail::kLanes; ++lane) ASSERT_EQ(float{results[lane]}, formula(values[lane]));
  }
}

// The known answers that ship with Random123.
TEST(Random, PhiloxGivesThePublishedAnswers) {
  using Words = std::array<std::uint32_t, 4>;
  const auto philox = [](std::uint64_t key, Words counter) {
    return detail::bit_cast<Words>(detail::philox(key, detail::bit_cast<detail::Block<int>>(counter)));
  };
  EXPECT_EQ(philox(0, {}), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox(0x299f31d0a4093822, {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Random, NormalDrawsHaveTheRightMoments) {
  constexpr int kDraws = 200'000;
  detail::RandomStream<int> random(5, detail::Purpose::kStep, 0, 0, 0, 0);
  std::array<double, 5> moments{};
  for (int i = 0; i < kDraws; ++i) {
    const double draw = random.normal();
    for (const int power : {1, 2, 4}) moments[power] += std::pow(draw, power) / kDraws;
  }
  EXPECT_NEAR(moments[1], 0, 0.01);
  EXPECT_NEAR(moments[2], 1, 0.015);
  EXPECT_NEAR(moments[4], 3, 0.1);
}

TEST(Random, PermutationsAreOneToOneAtEverySize) {
  for (int size = 1; size < 300; ++size) {
    const kernels::Permutation permutation(size, {1, detail::Purpose::kShuffle, 0, 0, 0, size});
    std::set<int> seen;
    for (int index = 0; index < size; ++index) seen.insert(permutation(index));
    ASSERT_EQ(std::ssize(seen), size);
    ASSERT_EQ(*seen.rbegin(), size - 1);
  }
}

}  // namespace
}  // namespace shoal::test
