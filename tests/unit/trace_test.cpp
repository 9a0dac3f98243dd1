#include <nlohmann/json.hpp>

#include "engine/base/files.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

/// Replays a recorded trace, with one place in it changed.
void replay(const std::string& name, const std::string& place, const nlohmann::json& value) {
  nlohmann::json trace = nlohmann::json::parse(read_bytes(source_file("tests/data/traces/" + name + ".json")));
  trace[nlohmann::json::json_pointer(place)] = value;
  const TemporaryFolder folder;
  engine::replace_file(folder / "trace.json", trace.dump());
  check_trace(folder / "trace.json", Config().set("device", "cpu"));
}

TEST(Traces, ThatCompareNothingAreRefused) {
  EXPECT_THAT([] { replay("cartpole_angle", "/steps", nullptr); }, refuses("steps must be a list"));
  EXPECT_THAT([] { replay("cartpole_angle", "/steps", nlohmann::json::array()); }, refuses("no steps"));
}

TEST(Traces, CannotClaimMoreAgentsThanTheyRecord) {
  EXPECT_THAT([] { replay("mpe_spread_discrete", "/params/N", 10'000); }, refuses("and the environment 10000"));
}

TEST(Traces, CannotNameOtherFiles) {
  for (const std::string key : {"plugin", "start_states"})
    EXPECT_THAT([&] { replay("cartpole_angle", "/params/" + key, "file"); }, refuses("may not name"));
}

}  // namespace
}  // namespace shoal::test
