// SMAX (Rutherford et al., 2023), by the rules of JaxMARL 0.2.0's HeuristicEnemySMAX.
#include "deployment.h"
#include "enemy.h"
#include "observation.h"

namespace shoal::smax {
namespace {

class Smax {
 public:
  static constexpr const char* summary = "A squad of StarCraft's units fights a scripted enemy.";
  static constexpr bool lockstep = true;

  explicit Smax(Setup& setup) : Smax(setup, add_allies(setup)) {}

  SHOAL_FN void reset(auto& world) const {
    deployment_.deploy(world, battle_);
    world.each(battle_.enemies(), [&](auto& enemy) { script_.start(enemy, battle_); });
  }

  SHOAL_FN void step(auto& world) const {
    world.each_agent([&](auto& ally) { battle_.order(ally, ally.id(), ally.action()); });
    world.each(battle_.enemies(), [&](auto& enemy) {
      enemy.set(health_before_, enemy.get(battle_.health, battle_.allies + enemy.id()));
      script_.act(enemy, battle_);
    });
    SHOAL_KEEP_LOOP
    for (int tick = 0; tick < battle_.ticks; ++tick) {
      world.each(battle_.units, [&](auto& unit) { battle_.fire(unit); });
      world.each(battle_.units, [&](auto& unit) { battle_.move_and_take_damage(unit); });
      world.each(battle_.units, [&](auto& unit) { battle_.push(unit); });
    }
    world.once([&](auto& env) { score(env); });
    world.each_agent([&](auto& ally) { ally.reward(ally.get(team_reward_)); });
  }

  SHOAL_FN void before_observe(auto& world) const {
    world.each(battle_.units, [&](auto& unit) { observation_.prepare(unit, battle_); });
  }
  SHOAL_FN void observe_entity(auto& ally, int index) const { observation_.observe_other(ally, battle_, index); }
  SHOAL_FN void observe(auto& ally) const { observation_.observe_self(ally, battle_); }

  void draw(Canvas& canvas) const {
    canvas.rectangle({0, 0}, battle_.size, colours::kWhite.faded(0.05f));
    for (int unit = 0; unit < battle_.units; ++unit) draw_attack(canvas, unit);
    for (int unit = 0; unit < battle_.units; ++unit) draw_unit(canvas, unit);
  }

 private:
  static Scenario add_allies(Setup& setup) {
    Scenario scenario = read_scenario(setup);
    const auto units = static_cast<int>(scenario.types.size());
    const ActionSpace actions = ActionSpace::discrete(kFirstAttack + units - scenario.allies).with_mask();
    const int group = setup.group("agent", Observation::size(units), actions);
    setup.add_agents(group, scenario.allies);
    constexpr int kValues = Observation::kOtherValues, kHealth = 0;
    setup.entity_set(group, {0, scenario.allies - 1, kValues, kHealth});
    setup.entity_set(group, {(scenario.allies - 1) * kValues, units - scenario.allies, kValues, kHealth});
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
        health_before_(setup.per_entity<float>("health_before", battle_.enemies(), kScratch)),
        team_reward_(setup.per_env<float>("team_reward", kScratch)) {}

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

    auto damage = env.real(0);
    for (int enemy = 0; enemy < battle_.enemies(); ++enemy) {
      const int unit = battle_.allies + enemy;
      damage += (env.get(health_before_, enemy) - env.get(battle_.health, unit)) /
                battle_.trait(env, battle_.full_health_of, unit);
    }
    env.set(team_reward_, bonus_ * wins + (is_zero_sum_ ? -bonus_ * losses : damage / to_float(battle_.enemies())));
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
  Field<float> health_before_;  // by enemy
  Variable<float> team_reward_;
};

}  // namespace

SHOAL_ENVIRONMENT(Smax)

}  // namespace shoal::smax
