// Observations that are written an entity at a time.
#include <fmt/format.h>

#include "support/fixtures.h"

namespace shoal::test {
namespace {

class Entities : public OnDevice {
 protected:
  static Config mosaic(const std::string& parameters) {
    return configure(fmt::format("num_envs: 19\nenv: {{name: test_mosaic, {}}}", parameters));
  }
};

/// Entities that are narrower than a sector, wider than a warp, absent, too wide to stage, or more than a block's
/// threads, and agents that are more than those.
std::vector<std::string> shapes() {
  return {"entities: 9",
          "entities: 130, entity_size: 1, rest: 0, pairs: 1",
          "entities: 3, entity_size: 61, rest: 1, pairs: 3",
          "entities: 0, rest: 5",
          "entities: 2, rest: 300",
          "entities: 300, entity_size: 2, pairs: 1",
          "entities: 7, entity_size: 9, pairs: 135"};
}

TEST_P(Entities, LandInTheirPlaces) {
  for (const std::string& shape : shapes()) {
    SCOPED_TRACE(shape);
    const Batch batch(mosaic(shape));
    for (const int group : {0, 1}) {
      const GroupSpec& spec = batch.spec().groups[group];
      const std::vector<float> observed = batch.observations(group).to_host();
      for (std::size_t i = 0; i < observed.size(); ++i) {
        const int agent = spec.agents[i / spec.observation_size % spec.agents.size()];
        ASSERT_EQ(std::floor(observed[i]), 10'000 * agent + i % spec.observation_size);
      }
    }
    const std::vector<float> states = batch.global_state().to_host();
    for (std::size_t i = 0; i < states.size(); ++i) ASSERT_EQ(states[i], 100 * (i % batch.spec().agents));
  }
}

TEST_P(Entities, MaySetMasksAndDraw) {
  const Batch batch(mosaic("entities: 4"));
  const std::vector<std::uint8_t> masks = batch.action_masks(0).to_host();
  EXPECT_THAT(std::span(masks).last(14), testing::ElementsAre(1, 0, 1, 1, 0, 1, 1, 1, 1, 1, 0, 1, 1, 1));
  const std::vector<float> observed = batch.observations(0).to_host();
  EXPECT_GT(std::abs(observed[13] - 13 - observed[0]), 1e-4) << "two entities made the same draw";
}

TEST_P(Entities, StepToTheBitsOfTheAuditor) {
  for (const std::string& shape : shapes())
    EXPECT_THAT(check(mosaic(shape), {4}).problems, testing::IsEmpty()) << shape;
}

TEST_P(Entities, ThatAreMisusedAreReported) {
  EXPECT_THAT([] { mosaic("declares: false").environment(); }, refuses("observed_entities", "observe_entity"));
  EXPECT_THAT([] { mosaic("rest: -1").environment(); }, refuses("do not fit", "masked"));
  EXPECT_THAT([] { mosaic("entities: 2049").environment(); }, refuses("more than 2048"));
  EXPECT_THAT(check(mosaic("spills: true")).problems, testing::Contains(testing::HasSubstr("13")));
}

SHOAL_TEST_ON(Entities, "cpu", "cuda");

}  // namespace
}  // namespace shoal::test
