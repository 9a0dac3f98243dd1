#include "engine/cluster/heartbeat.h"

#include <future>

#include "engine/cluster/job.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using engine::Heartbeat;
using engine::Seconds;
using testing::ElementsAre;

engine::Launch launch_of(int rank, int size) { return {.name = "srun", .rank = rank, .world_size = size, .job = "7"}; }

std::unique_ptr<Heartbeat> join(const fs::path& folder, int rank, int size, Seconds timeout = 600s) {
  const engine::Launch launch = launch_of(rank, size);
  return std::make_unique<Heartbeat>(engine::open_folder_channel(folder, launch, 0), launch, timeout);
}

std::future<std::vector<std::string>> exchange(Heartbeat& rank, const std::string& text) {
  return std::async(std::launch::async, [&rank, text] { return rank.exchange(text); });
}

TEST(Heartbeats, IgnoreWhatAKilledJobOfTheSameNameLeft) {
  const TemporaryFolder root;
  const fs::path folder = root / "new";
  fs::create_directory(root / "old");
  {
    const auto leader = engine::open_folder_channel(root / "old", launch_of(0, 3), 0);
    const auto follower = engine::open_folder_channel(root / "old", launch_of(1, 3), 0);
    const std::string stale = R"([1, false, 0, false, "stale", false, 1, ["stale"]])";
    while (leader->trade(stale).empty()) follower->trade(stale);
    fs::copy(root / "old", folder);
  }
  {
    const auto leader = join(folder, 0, 3);
    const auto last = join(folder, 2, 3);
    auto leaders = exchange(*leader, "a");
    auto lasts = exchange(*last, "c");
    EXPECT_EQ(leaders.wait_for(200ms), std::future_status::timeout);
    EXPECT_THAT(join(folder, 1, 3)->exchange("b"), ElementsAre("a", "b", "c"));
    EXPECT_THAT(leaders.get(), ElementsAre("a", "b", "c"));
    EXPECT_THAT(lasts.get(), ElementsAre("a", "b", "c"));
  }
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST(Heartbeats, NameARankThatNeverArrives) {
  const TemporaryFolder folder;
  EXPECT_THAT([&] { join(folder / "", 0, 2, 100ms)->exchange(""); },
              refuses<std::runtime_error>("rank 1 of the 2 that srun announced did not arrive"));
}

TEST(Heartbeats, CarryAMistakeToEveryRank) {
  const TemporaryFolder folder;
  const auto leader = join(folder / "", 0, 3);
  const auto bystander = join(folder / "", 1, 3);
  join(folder / "", 2, 3)->fail(ConfigError("no such file"));
  EXPECT_THAT([&] { bystander->exchange(""); }, refuses<ConfigError>("cannot start: no such file"));
}

TEST(Heartbeats, OutlastTheTimeoutWhileARankIsBusy) {
  const TemporaryFolder folder;
  const auto leader = join(folder / "", 0, 2, 2s);
  const auto follower = join(folder / "", 1, 2, 2s);
  // Ranks that are threads share their process's activities.
  const engine::Activity busy([] { return engine::Activity::State{}; });
  auto texts = exchange(*leader, "a");
  EXPECT_EQ(texts.wait_for(3s), std::future_status::timeout);
  follower->exchange("b");
  EXPECT_THAT(texts.get(), ElementsAre("a", "b"));
}

using Collectives_cuda = WithGpu;

TEST_F(Collectives_cuda, AHangWithinOneProcessIsAnError) {
  const Config config = Config::parse("{env: {name: cartpole}, distributed: {timeout_seconds: 5}}");
  if (placement(config).devices.size() < 2) GTEST_SKIP() << "needs two GPUs";
  engine::Settings settings = engine::read_settings(config);
  engine::Job job(settings, {engine::Job::Scope::kTraining});
  const kernels::Buffer<float> value(job.first_backend(), 1);
  const auto sum_on_the_first_alone = [&](int index) {
    if (index > 0) return;
    job.collectives().reducer(0)->sum(value.data(), 1);
    job.first_backend().queue.wait();
  };
  EXPECT_THAT([&] { job.collectives().on_each_device(sum_on_the_first_alone); },
              refuses<std::runtime_error>("a collective hangs"));
}

}  // namespace
}  // namespace shoal::test
