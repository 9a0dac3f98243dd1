#include <nlohmann/json.hpp>

#include "engine/base/files.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

/// Replays a recorded trace, with one place in it changed.
TraceResult replay(const std::string& name, const std::string& place, const nlohmann::json& value) {
  nlohmann::json trace = nlohmann::json::parse(read_bytes(source_file("tests/data/traces/" + name + ".json")));
  trace[nlohmann::json::json_pointer(place)] = value;
  const TemporaryFolder folder;
  engine::replace_file(folder / "trace.json", trace.dump());
  return check_trace(folder / "trace.json", Config().set("device", "cpu"));
}

TEST(Traces, ThatCompareNothingAreRefused) {
  EXPECT_THAT([] { replay("cartpole_angle", "/steps", nullptr); }, refuses("steps must be a list"));
  EXPECT_THAT([] { replay("cartpole_angle", "/steps", nlohmann::json::array()); }, refuses("no steps"));
}

TEST(Traces, CannotClaimMoreAgentsThanTheyRecord) {
  EXPECT_THAT([] { replay("mpe_spread_discrete", "/params/N", 10'000); }, refuses("and the environment 10000"));
}

TEST(Traces, CompareMasksAndTheGlobalStateAndLoadDraws) {
  const auto first_problem = [](const std::string& place, const nlohmann::json& value) {
    return replay("smax_3m_win_on_last_step", place, value).problems.at(0);
  };
  EXPECT_THAT(first_problem("/initial_masks/1/4", 0), testing::StartsWith("step 0: mask of agent 1, value 4"));
  EXPECT_THAT(first_problem("/steps/2/masks/0/4", 0), testing::StartsWith("step 3: mask of agent 0, value 4"));
  EXPECT_THAT(first_problem("/initial_global_state/7", 9), testing::StartsWith("step 0: global state, value 7"));
  EXPECT_THAT(first_problem("/steps/2/global_state/7", 9), testing::StartsWith("step 3: global state, value 7"));
  EXPECT_THAT(first_problem("/steps/14/draws/jitter", std::vector<float>(6, 1)), testing::StartsWith("step 15"));
}

TEST(Traces, CannotNameOtherFiles) {
  for (const std::string key : {"plugin", "start_states"})
    EXPECT_THAT([&] { replay("cartpole_angle", "/params/" + key, "file"); }, refuses("may not name"));
}

}  // namespace
}  // namespace shoal::test
