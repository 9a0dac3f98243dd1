// mpe2's simple_reference.
#include "speech.h"

namespace shoal::mpe {
namespace {

class Reference {
 public:
  static constexpr const char* summary = "Each of two agents knows only the other's goal, and must tell it.";
  static constexpr bool lockstep = true;

  explicit Reference(Setup& setup)
      : local_ratio_(
            setup.real("local_ratio", 0.5f, {0, 1}, "Weight of the partner's distance against the mean of both.")),
        continuous_(read_continuous(setup)) {
    read_max_cycles(setup);
    const ActionSpace actions =
        continuous_ ? ActionSpace::continuous(5 + kWords, 0, 1) : ActionSpace::discrete(5 * kWords);
    setup.add_agents(setup.group("agent", 2 + 3 * kColours + kWords, actions), 2);
    bodies_ = Bodies(setup, kColours);
    speech_ = Speech(setup, kWords);
    goal_ = setup.per_agent<int>("goal");
  }

  SHOAL_FN void reset(auto& world) const {
    bodies_.scatter(world);
    speech_.fall_silent(world);
    world.each_agent([&](auto& agent) { agent.set(goal_, agent.uniform_int(kColours)); });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) {
      bodies_.integrate(agent, push(agent, continuous_, true) * kDefaultAcceleration);
      speech_.say(agent, [&](int word) {
        if (continuous_) return agent.continuous_action(5 + word);
        return agent.action() / 5 == word ? agent.real(1) : agent.real(0);
      });
    });
    world.each_agent([&](auto& agent) {
      const auto gap_of_partner = [&](int id) {
        return length(agent.get(bodies_.pos, 1 - id) - bodies_.landmark(agent, agent.get(goal_, id)));
      };
      const auto own = gap_of_partner(agent.id());
      agent.reward(-own * local_ratio_ - (own + gap_of_partner(1 - agent.id())) * (0.5f * (1 - local_ratio_)));
    });
  }

  SHOAL_FN void observe(auto& agent) const {
    agent.observe(agent.get(bodies_.vel));
    bodies_.observe_landmarks(agent);
    observe_colour(agent, agent.get(goal_), 0.75f, 0.25f);
    speech_.listen(agent);
  }

  /// An agent has the colour of the landmark that it must reach.
  void draw(Canvas& canvas) const {
    draw_floor(canvas);
    draw_coloured_landmarks(canvas, bodies_);
    for (int id = 0; id < 2; ++id) draw_agent(canvas, bodies_, id, 0.06f, colour_of(canvas.get(goal_, 1 - id)));
    for (int id = 0; id < 2; ++id) speech_.draw(canvas, bodies_, id);
  }

 private:
  static constexpr int kWords = 10;

  float local_ratio_;
  bool continuous_;
  Bodies bodies_;
  Speech speech_;
  Field<int> goal_;  // the landmark that the other agent must reach
};

}  // namespace

SHOAL_ENVIRONMENT(Reference)

}  // namespace shoal::mpe
