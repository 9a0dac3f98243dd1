// `check` against an environment that is broken in one way at a time.
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

class Faults : public OnDevice {
 protected:
  static std::vector<std::string> problems_with(const std::string& fault) {
    return check(configure("num_envs: 3\nenv: {name: test_faulty}").set("env.fault", fault)).problems;
  }
  static auto names(const auto&... parts) { return Contains(AllOf(HasSubstr(std::string(parts))...)); }
};

TEST_P(Faults, NoneInASoundEnvironment) { EXPECT_THAT(problems_with("none"), IsEmpty()); }

TEST_P(Faults, OrderWithinAPhase) {
  EXPECT_THAT(problems_with("read_after_write"),
              names("step 3", "phase 2 of step", "agent 2 reads heat[1], and agent 1 sets it"));
  EXPECT_THAT(problems_with("write_after_read"), names("step 3", "agent 3 sets heat[3], and agent 2 reads it"));
  EXPECT_THAT(problems_with("two_writers"), names("step 3", "agent 2 sets count, and agent 0 sets it"));
  EXPECT_THAT(problems_with("read_while_adding"),
              names("step 3", "phase 1 of step", "agent 2 reads count", "adds to it"));
}

TEST_P(Faults, OrderOutsideTheState) {
  EXPECT_THAT(problems_with("captured_flag"), names("step 1", "the reward of agent 0", "a variable that it captures"));
  EXPECT_THAT(problems_with("captured_total"), names("step 1", "heat of agent 0", "a variable that it captures"));
  EXPECT_THAT(problems_with("shared_global"), names("step 3", "agent 2 writes value 0 of the global state"));
}

TEST_P(Faults, CallsOutOfPlace) {
  EXPECT_THAT(problems_with("late_reward"), names("step 3", "agent 2 is rewarded outside step"));
  EXPECT_THAT(problems_with("late_ending"), names("step 3", "agent 2 calls terminate outside step"));
  EXPECT_THAT(problems_with("early_action"), names("step 0", "agent 0 asks for its action outside step"));
  EXPECT_THAT(problems_with("no_mask"), names("step 0", "agent 0 calls allow", "with_mask"));
}

TEST_P(Faults, StateThatIsNotSet) {
  EXPECT_THAT(problems_with("unset"), names("step 0", "reset leaves heat[2] unset"));
  EXPECT_THAT(problems_with("carried_over"), names("step 0", "agent 0 uses heat[0] before it is set"));
  EXPECT_THAT(problems_with("stale_scratch"), names("step 3", "agent 2 uses spare[2] before it is set"));
}

TEST_P(Faults, Observing) {
  EXPECT_THAT(problems_with("unwritten"), names("step 3", "value 1 of the observation of agent 2 is left unwritten"));
  EXPECT_THAT(problems_with("overlong"), names("step 3", "agent 2 writes observation value 2, but there are 2"));
  EXPECT_THAT(problems_with("writes_observing"), names("step 3", "agent 2 sets heat[2] while observing"));
  EXPECT_THAT(problems_with("no_legal_action"), names("step 3", "the mask of agent 2 leaves no legal choice"));
}

TEST_P(Faults, NotANumber) {
  EXPECT_THAT(problems_with("nan_sum"), names("step 3", "agent 2 adds", "nan to metric.warmth"));
  EXPECT_THAT(problems_with("negative_log"), names("step 3", "agent 2 sets the reward[2] to", "nan"));
  EXPECT_THAT(problems_with("nan_state"), names("step 3", "agent 2 sets heat[2] to", "nan"));
  EXPECT_THAT(problems_with("nan_observation"), names("step 3", "value 0 of the observation of agent 2 is", "nan"));
  EXPECT_THAT(check(configure("env: {name: test_clock, breaks_at: 3}")).problems,
              names("step 3", "agent 0", "the reward", "nan"));
}

TEST_P(Faults, IndexOutOfRange) {
  EXPECT_THAT(problems_with("field_index"), names("step 3", "agent 2 reads spare at index 268435456, but it has 4"));
  EXPECT_THAT(problems_with("table_index"), names("step 3", "agent 2 reads a table at index 2, but there are 2"));
}

TEST_P(Faults, DifferenceBetweenBackEnds) {
  if (on_gpu()) {
    EXPECT_THAT(problems_with("inexact"), names("step 3", "the state heat of agent 2", "on the CPU"));
  } else {
    EXPECT_THAT(problems_with("inexact"), IsEmpty());
  }
}

SHOAL_TEST_ON(Faults, "cpu", "cuda");

/// `check` compares every bit with the same code run one agent at a time.
TEST(LockstepAgents, GiveWhatOneAgentAtATimeDoes) {
  for (const int agents : {3, 8, 9, 15, 16, 21, 30, 32, 33, 70}) {
    for (const bool is_mixed : {false, true}) {
      Config config = Config::parse("{num_envs: 5, device: cpu, env: {name: test_swarm}}");
      EXPECT_THAT(check(config.set("env.agents", agents).set("env.mixed", is_mixed)).problems, IsEmpty()) << agents;
    }
  }
}

}  // namespace
}  // namespace shoal::test
