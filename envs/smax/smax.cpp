// SMAX (Rutherford et al., 2023), by the rules of JaxMARL 0.2.0's HeuristicEnemySMAX.
#include "deployment.h"
#include "enemy.h"
#include "focus_fire.h"
#include "observation.h"

namespace shoal::smax {
namespace {

class Smax {
 public:
  static constexpr const char* summary = "A squad of StarCraft's units fights a scripted enemy.";
  static constexpr bool lockstep = true;

  explicit Smax(Setup& setup) : Smax(setup, add_agents(setup)) {}

  SHOAL_FN void reset(auto& world) const {
    deployment_.deploy(world, battle_);
    world.each(battle_.enemies(), [&](auto& enemy) { script_.start(enemy, battle_); });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& unit) { battle_.order(unit, unit.id(), unit.action()); });
    const int first_hurt = battle_.units - health_before_.count;
    world.each(health_before_.count, [&](auto& unit) {
      unit.set(health_before_, unit.get(battle_.health, first_hurt + unit.id()));
      if (battle_.has_script()) script_.act(unit, battle_);
    });
    SHOAL_KEEP_LOOP
    for (int tick = 0; tick < battle_.ticks; ++tick) {
      world.each(battle_.units, [&](auto& unit) { battle_.fire(unit); });
      world.each(battle_.units, [&](auto& unit) { battle_.move_and_take_damage(unit); });
      world.each(battle_.units, [&](auto& unit) { battle_.push(unit); });
    }
    world.once([&](auto& env) { score(env); });
    world.each_agent([&](auto& unit) { unit.reward(unit.get(team_reward_, unit.id() < battle_.allies ? 0 : 1)); });
  }

  SHOAL_FN void before_observe(auto& world) const {
    world.each(battle_.units, [&](auto& unit) { observation_.prepare(unit, battle_); });
  }
  SHOAL_FN void observe_entity(auto& ally, int index) const { observation_.observe_other(ally, battle_, index); }
  SHOAL_FN void observe(auto& ally) const { observation_.observe_self(ally, battle_); }

  SHOAL_FN void act(auto& world, Script /*focus_fire*/) const {
    world.each_agent([&](auto& unit) {
      if (unit.is_scripted()) unit.set_action(0, focus_fire(unit, battle_));
    });
  }

  void draw(Canvas& canvas) const {
    canvas.rectangle({0, 0}, battle_.size, colours::kWhite.faded(0.05f));
    for (int unit = 0; unit < battle_.units; ++unit) draw_attack(canvas, unit);
    for (int unit = 0; unit < battle_.units; ++unit) draw_unit(canvas, unit);
  }

 private:
  static void add_team(Setup& setup, const std::string& name, int own, int others) {
    constexpr int kValues = Observation::kOtherValues, kHealth = 0;
    const ActionSpace actions = ActionSpace::discrete(kFirstAttack + others).with_mask();
    const int group = setup.group(name, Observation::size(own + others), actions);
    setup.add_agents(group, own);
    setup.entity_set(group, {0, own - 1, kValues, kHealth});
    setup.entity_set(group, {(own - 1) * kValues, others, kValues, kHealth});
  }

  static Scenario add_agents(Setup& setup) {
    Scenario scenario = read_scenario(setup);
    const int enemies = static_cast<int>(scenario.types.size()) - scenario.allies;
    scenario.has_script =
        setup.choice("enemy", 0, {"script", "agents"}, "With `agents`, the enemies are a second group, `enemy`.") == 0;
    add_team(setup, "agent", scenario.allies, enemies);
    if (!scenario.has_script) add_team(setup, "enemy", enemies, scenario.allies);
    setup.script("focus_fire", scenario.has_script ? std::vector{0} : std::vector{0, 1},
                 "Attacks the weakest opponent in range, or else walks towards the nearest, seen or not.");
    setup.time_limit(setup.integer("max_steps", 100, {1, 1'000'000}, "An episode lasts at most one step more.") + 1);
    return scenario;
  }

  Smax(Setup& setup, const Scenario& scenario)
      : win_rate_(setup.metric("win_rate", "1 if an ally outlives all the enemies.")),
        battle_(setup, scenario),
        script_(setup, battle_),
        deployment_(setup, scenario),
        observation_(setup, battle_),
        bonus_(setup.real("won_battle_bonus", 1, {0, 1e6f}, "Paid for a win.")),
        is_zero_sum_(setup.flag("use_self_play_reward", false, "Damage pays nothing, and a loss costs the bonus.")),
        health_before_(setup.per_entity<float>("health_before",
                                               battle_.has_script() ? battle_.enemies() : battle_.units, kScratch)),
        team_reward_(setup.per_entity<float>("team_reward", battle_.has_script() ? 1 : 2, kScratch)) {}

  SHOAL_FN void score(auto& env) const {
    const auto total_health = [&](int first, int last) {
      auto total = env.real(0);
      for (int unit = first; unit < last; ++unit) total += env.get(battle_.health, unit);
      return total;
    };
    const auto allies_live = total_health(0, battle_.allies) > 0.f;
    const auto enemies_live = total_health(battle_.allies, battle_.units) > 0.f;
    const auto wins = allies_live && !enemies_live ? env.real(1) : env.real(0);
    const auto losses = enemies_live && !allies_live ? env.real(1) : env.real(0);

    const auto reward = [&](auto won, auto lost, int first_victim, int victims) {
      auto damage = env.real(0);
      for (int unit = first_victim; unit < first_victim + victims; ++unit) {
        damage +=
            (env.get(health_before_, unit - (battle_.units - health_before_.count)) - env.get(battle_.health, unit)) /
            battle_.trait(env, battle_.full_health_of, unit);
      }
      return bonus_ * won + (is_zero_sum_ ? -bonus_ * lost : damage / to_float(victims));
    };
    env.set(team_reward_, 0, reward(wins, losses, battle_.allies, battle_.enemies()));
    if (!battle_.has_script()) env.set(team_reward_, 1, reward(losses, wins, 0, battle_.allies));
    env.add(win_rate_, wins);
    env.terminate(!allies_live || !enemies_live);
  }

  Colour colour_of(int unit) const { return unit < battle_.allies ? colours::kBlue : colours::kRed; }

  void draw_attack(Canvas& canvas, int unit) const {
    const int action = canvas.get(battle_.last_action, unit);
    const bool attacks = action >= kFirstAttack && battle_.is_alive(canvas, unit);
    canvas.line(canvas.get(battle_.position, unit),
                canvas.get(battle_.position, attacks ? battle_.victim_of(unit, action) : unit), 0.08f,
                colour_of(unit).faded(attacks ? 0.5f : 0));
  }

  /// A disc with its type's letter, under a bar of its health. The view widens to keep it in sight.
  void draw_unit(Canvas& canvas, int unit) const {
    constexpr Colour kInk{15, 20, 32};
    const Vec2 centre = canvas.get(battle_.position, unit);
    const float radius = battle_.trait(canvas, battle_.radius_of, unit);
    const float health = canvas.get(battle_.health, unit) / battle_.trait(canvas, battle_.full_health_of, unit);
    const float shown = health > 0 ? 1 : 0;
    canvas.view(centre - Vec2{2, 2}, centre + Vec2{2, 2});
    canvas.circle(centre, radius, colour_of(unit).faded(health > 0 ? 1 : 0.15f));
    canvas.text(centre, 1.5f * radius, {kTypeLetters[canvas.get(battle_.type, unit)]}, kInk.faded(shown));
    const Vec2 bar = centre + Vec2{-radius, radius + 0.2f};
    canvas.line(bar, bar + Vec2{2 * radius, 0}, 0.14f, colours::kGrey.faded(0.5f * shown));
    canvas.line(bar, bar + Vec2{2 * radius * health, 0}, 0.14f, colours::kGreen.faded(shown));
  }

  Metric win_rate_;
  Battle battle_;
  EnemyScript script_;
  Deployment deployment_;
  Observation observation_;
  float bonus_;
  bool is_zero_sum_;
  Field<float> health_before_;  // of the last units: those whose damage pays an agent
  Field<float> team_reward_;    // by group
};

}  // namespace

SHOAL_ENVIRONMENT(Smax)

}  // namespace shoal::smax
