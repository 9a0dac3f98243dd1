#include "distributed/folder_exchange.h"

#include <future>
#include <thread>

#include "support/fixtures.h"

namespace shoal::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ElementsAre;

std::future<std::vector<std::string>> meet(const fs::path& folder, int rank, int size, const std::string& text,
                                           distributed::Seconds timeout = 60s) {
  return std::async(std::launch::async, [=] {
    return distributed::exchange_through_folder(folder, {.name = "srun", .rank = rank, .world_size = size, .job = "7"},
                                                text, timeout);
  });
}

TEST(FolderExchange, IgnoresWhatAKilledJobOfTheSameNameLeft) {
  const TemporaryFolder root;
  const fs::path folder = root / "new";
  {
    // Rank 2 never comes, so the others' files stay long enough to be copied.
    auto leader = meet(root / "old", 0, 3, "stale", 1s);
    [[maybe_unused]] auto follower = meet(root / "old", 1, 3, "stale", 1s);
    const auto posts = [&] {
      std::error_code missing;
      return std::ranges::count_if(std::vector<fs::path>(fs::directory_iterator(root / "old", missing), {}),
                                   [](const fs::path& file) { return !file.string().ends_with("partial"); });
    };
    while (posts() < 2 && leader.wait_for(5ms) != std::future_status::ready) continue;
    fs::copy(root / "old", folder);
    EXPECT_THAT([&] { leader.get(); }, refuses<std::runtime_error>("of the 3 that srun announced did not arrive"));
  }
  auto leader = meet(folder, 0, 3, "a");
  auto last = meet(folder, 2, 3, "c");
  std::this_thread::sleep_for(200ms);
  EXPECT_THAT(meet(folder, 1, 3, "b").get(), ElementsAre("a", "b", "c"));
  EXPECT_THAT(leader.get(), ElementsAre("a", "b", "c"));
  EXPECT_THAT(last.get(), ElementsAre("a", "b", "c"));
  EXPECT_TRUE(fs::is_empty(folder));
}

}  // namespace
}  // namespace shoal::test
