// Traders pick a stall and name two amounts, in lockstep. It has mixed actions, a ranking, a script and metric vectors.
#include <shoal/environment.h>

namespace shoal::test {
namespace {

class Bazaar {
 public:
  static constexpr const char* summary = "Pays for the stall and the amounts that an observation hints at.";
  static constexpr bool lockstep = true;

  explicit Bazaar(Setup& setup) : meddles_(setup.flag("meddles", false, "The script changes the state.")) {
    const int traders = setup.integer("traders", 3, {2, 100'000}, "In all.");
    const ActionSpace actions = ActionSpace::mixed({3}, {-1, 10}, {1, 30}).with_mask();
    setup.add_agents(setup.group("seller", 1, actions), 1);
    setup.add_agents(setup.group("buyer", 1, actions), traders - 1);
    setup.time_limit(2);
    hint_ = setup.per_agent<int>("hint");
    wealth_ = setup.per_agent<float>("wealth");
    rank_ = setup.per_agent<int>("rank");
    by_rank_ = setup.per_agent<int>("by_rank");
    ranking_ = setup.ranking("ranking", traders);
    paid_ = setup.metric_per_agent("paid", "Its reward.");
    trades_ = setup.metric_per_group("trades", "One for each agent and step.");
    stalls_ = setup.metric_vector("stall", {"fish", "fruit", "shut"}, "Its visits.");
    setup.script("expert", {0, 1}, "Does what pays most.");
  }

  SHOAL_FN void reset(auto& world) const {
    world.each_agent([&](auto& agent) {
      agent.set(hint_, agent.uniform_int(2));
      agent.set(wealth_, agent.normal());
      agent.set(rank_, 0);
      agent.set(by_rank_, 0);
    });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) {
      const auto hint = to_float(agent.get(hint_));
      const auto reward = (agent.action() == agent.get(hint_) ? agent.real(1) : agent.real(0)) -
                          shoal::abs(agent.continuous_action(0) - (hint - 0.5f)) -
                          shoal::abs(agent.continuous_action(1) - (25.f - 10.f * hint)) / 10.f;
      agent.reward(reward);
      agent.add(paid_, agent.id(), reward);
      agent.add(trades_, agent.group(), 1.f);
      agent.add(stalls_, agent.action(), 1.f);
      agent.set(ranking_.values, agent.get(wealth_));
    });
    world.rank(ranking_);
    world.each_agent([&](auto& agent) {
      agent.set(rank_, agent.get(ranking_.ranks));
      agent.set(by_rank_, agent.get(ranking_.order));
    });
  }

  SHOAL_FN void observe(auto& agent) const {
    agent.observe(to_float(agent.get(hint_)));
    agent.allow(2, false);
  }

  SHOAL_FN void act(auto& world, Script /*expert*/) const {
    world.each_agent([&](auto& agent) {
      const auto hint = to_float(agent.get(hint_));
      agent.set_action(0, agent.get(hint_));
      agent.set_continuous_action(0, hint - 0.5f);
      agent.set_continuous_action(1, 25.f - 10.f * hint);
      if (meddles_) agent.set(wealth_, 0.f);
    });
  }

 private:
  bool meddles_;
  Field<int> hint_, rank_, by_rank_;
  Field<float> wealth_;
  Ranking ranking_;
  MetricVector paid_, trades_, stalls_;
};

}  // namespace

SHOAL_ENVIRONMENT(Bazaar)

}  // namespace shoal::test
