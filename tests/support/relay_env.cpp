// A small image of flags, turns and shaped rewards, in lockstep. It is compiled once with bits and once with floats.
#include <shoal/environment.h>

namespace shoal::test {
namespace {

class Relay {
 public:
  static constexpr const char* summary = "Pays the agents on each step, and more where one repeats its cue.";
  static constexpr bool lockstep = true;
  using Observation = RELAY_OBSERVATION;

  explicit Relay(Setup& setup)
      : takes_turns_(setup.flag("turns", false, "Agent i decides on the steps that leave i over when divided by 3.")),
        prize_(setup.real("prize", 1, {0, 9}, "For repeating the cue.")),
        bonus_(setup.real("bonus", 0, {0, 99}, "Each step's shaped reward.")) {
    setup.time_limit(setup.integer("limit", 5, {1, 100}, "The step that truncates the episode."));
    const int group = setup.group("agent", {kRows, kCues}, ActionSpace::discrete(kCues));
    setup.add_agents(group, kAgents);
    if (takes_turns_) setup.turns(group, 1);
    cue_ = setup.per_agent<int>("cue");
    shaped_ = setup.shaped_rewards("shaped");
  }

  SHOAL_FN void reset(auto& world) const {
    world.each_agent([&](auto& agent) { agent.set(cue_, agent.uniform_int(kCues)); });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) {
      agent.reward(agent.action() == agent.get(cue_) ? agent.real(1 + prize_) : agent.real(1));
      agent.set(shaped_, bonus_);
      agent.set(cue_, agent.uniform_int(kCues));
    });
  }

  /// The rows are the cue, the steps until the agent's turn, and the id.
  SHOAL_FN void observe(auto& agent) const {
    const auto until_turn = (agent.id() + kAgents - agent.time() % kAgents) % kAgents;
    for (const auto hot : {agent.get(cue_), until_turn, agent.integer(agent.id())}) {
      for (int column = 0; column < kCues; ++column) agent.observe(hot == column ? agent.real(1) : agent.real(0));
    }
    if (takes_turns_) agent.wait(until_turn != 0);
  }

 private:
  static constexpr int kAgents = 3, kRows = 3, kCues = 4;

  bool takes_turns_;
  float prize_, bonus_;
  Field<int> cue_;
  Field<float> shaped_;
};

}  // namespace

SHOAL_ENVIRONMENT(Relay)

}  // namespace shoal::test
