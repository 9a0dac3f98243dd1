#include "kernels/sim/launch_plan.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using namespace kernels::cuda;

constexpr int kMultiprocessors = 132;  // an H100's
constexpr int kEnvs = 65'536;

detail::SimShape shape_of(int agents, int observed, int state_words) {
  detail::SimShape shape;
  shape.agents = agents;
  shape.largest_observation = observed;
  shape.state_words = state_words;
  return shape;
}

TEST(LaunchShapes, CoverEveryEnvironmentWithinAGpusLimits) {
  Dice dice(3);
  for (int i = 0; i < 5000; ++i) {
    const int envs = 1 + dice.below(100'000);
    const detail::SimShape shape =
        shape_of(1 + dice.below(i % 2 == 0 ? 40 : 6000), 1 + dice.below(i % 3 == 0 ? 5000 : 100),
                 5 + dice.below(i % 5 == 0 ? 1 << 30 : 500));
    const detail::SimLaunch launch = plan_simulation(envs, shape);
    ASSERT_GE(launch.blocks * launch.envs_per_block, envs);
    ASSERT_LT((launch.blocks - 1) * launch.envs_per_block, envs);
    ASSERT_LE(launch.envs_per_block * launch.env_threads, launch.threads);
    ASSERT_TRUE(launch.threads % 32 == 0 && launch.threads <= detail::kMaxSimThreads);
    ASSERT_TRUE(launch.staging_stride == 0 || launch.staging_stride >= shape.largest_observation);
    ASSERT_TRUE(launch.staged_words == 0 || launch.staged_words >= launch.envs_per_block * shape.state_words);
    ASSERT_LE((launch.threads * launch.staging_stride + launch.staged_words) * 4, 64 << 10);
  }
}

TEST(LaunchShapes, OfEnvironmentsWasteFewThreadsAndFillACard) {
  for (int agents = 1; agents <= 32; ++agents) {
    const detail::SimLaunch launch = plan_simulation(kEnvs, shape_of(agents, 18, 4 + 10 * agents));
    EXPECT_GE(launch.envs_per_block * agents, 0.9 * launch.threads) << agents;
    EXPECT_GE(launch.blocks, 4 * kMultiprocessors) << agents;
    EXPECT_GT(launch.staged_words, 0) << agents;
  }
}

TEST(LaunchShapes, StageTheStateEvenWhereObservationsDoNotFit) {
  const detail::SimLaunch launch = plan_simulation(kEnvs, shape_of(200, 78, 7000));
  EXPECT_EQ(launch.staging_stride, 0);
  EXPECT_GT(launch.staged_words, 0);
}

TEST(LaunchShapes, OfResidentKernelsGiveEveryMultiprocessorTheSameNumberOfBlocks) {
  constexpr int kTileSamples = 128;
  const int rows = 3 * kEnvs;
  for (const int copies : {1, 2}) {
    EXPECT_EQ(plan_resident_blocks(rows * 8 / 4, kTileSamples, kMultiprocessors, 1, copies) * copies, kMultiprocessors);
    EXPECT_EQ(plan_resident_blocks(rows, kBlockThreads, kMultiprocessors, 3, copies) * copies, 2 * kMultiprocessors);
    EXPECT_EQ(plan_resident_blocks(rows, kBlockThreads, 1, 1, copies), 1);
  }
  EXPECT_EQ(plan_resident_blocks(kTileSamples + 1, kTileSamples, kMultiprocessors, 1, 1), 2);
  EXPECT_GE(plan_blocks(rows, kBlockThreads, kMultiprocessors, 8), 4 * kMultiprocessors);
}

TEST(LaunchShapes, OverColumnsCoverThemAllAndFillACard) {
  for (int columns = 1; columns <= 3000; ++columns) {
    const ColumnBlocks plan = plan_columns(kEnvs * 8, columns, kMultiprocessors);
    ASSERT_GE(plan.across * plan.column_blocks, columns);
    ASSERT_LE(plan.across * plan.down, kBlockThreads);
    ASSERT_GT(plan.across * plan.down, kBlockThreads / 2);
    ASSERT_GE(plan.row_blocks * plan.column_blocks, 3 * kMultiprocessors);
    ASSERT_LE(plan.row_blocks, kColumnBlocksPerMultiprocessor * kMultiprocessors);
  }
}

}  // namespace
}  // namespace shoal::test
