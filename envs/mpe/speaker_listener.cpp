// mpe2's simple_speaker_listener.
#include "speech.h"

namespace shoal::mpe {
namespace {

class SpeakerListener {
 public:
  static constexpr const char* summary = "A speaker that cannot move tells a listener which landmark to reach.";
  static constexpr bool lockstep = true;

  explicit SpeakerListener(Setup& setup) : continuous_(read_continuous(setup)) {
    read_max_cycles(setup);
    const ActionSpace words = continuous_ ? ActionSpace::continuous(kWords, 0, 1) : ActionSpace::discrete(kWords);
    setup.add_agents(setup.group("speaker", kColours, words), 1);
    setup.add_agents(setup.group("listener", 2 + 2 * kColours + kWords, move_space(continuous_)), 1);
    bodies_ = Bodies(setup, kColours);
    speech_ = Speech(setup, kWords);
    goal_ = setup.per_env<int>("goal");
  }

  SHOAL_FN void reset(auto& world) const {
    bodies_.scatter(world);
    speech_.fall_silent(world);
    world.once([&](auto& env) { env.set(goal_, env.uniform_int(kColours)); });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& agent) {
      if (agent.id() == kListener) return bodies_.integrate(agent, push(agent, continuous_) * kDefaultAcceleration);
      speech_.say(agent, [&](int word) {
        if (continuous_) return agent.continuous_action(word);
        return agent.action() == word ? agent.real(1) : agent.real(0);
      });
    });
    world.each_agent([&](auto& agent) {
      const auto offset = agent.get(bodies_.pos, kListener) - bodies_.landmark(agent, agent.get(goal_));
      agent.reward(-dot(offset, offset));
    });
  }

  SHOAL_FN void observe(auto& agent) const {
    if (agent.id() != kListener) return observe_colour(agent, agent.get(goal_), 0.65f, 0.15f);
    agent.observe(agent.get(bodies_.vel));
    bodies_.observe_landmarks(agent);
    speech_.listen(agent);
  }

  /// The listener has the colour of the landmark that it must reach.
  void draw(Canvas& canvas) const {
    draw_floor(canvas);
    draw_coloured_landmarks(canvas, bodies_);
    draw_agent(canvas, bodies_, kSpeaker, 0.075f, colours::kGrey);
    draw_agent(canvas, bodies_, kListener, 0.075f, colour_of(canvas.get(goal_)));
    speech_.draw(canvas, bodies_, kSpeaker);
  }

 private:
  static constexpr int kSpeaker = 0, kListener = 1;
  static constexpr int kWords = 3;

  bool continuous_;
  Bodies bodies_;
  Speech speech_;
  Variable<int> goal_;
};

}  // namespace

SHOAL_ENVIRONMENT(SpeakerListener)

}  // namespace shoal::mpe
