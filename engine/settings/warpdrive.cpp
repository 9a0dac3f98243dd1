#include "engine/settings/warpdrive.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "engine/base/scalars.h"
#include "engine/base/wording.h"
#include "engine/settings/settings.h"

namespace shoal::engine {
namespace {

constexpr int kMostInt = std::numeric_limits<int>::max();
constexpr std::int64_t kMaxEpisodes = 1'000'000'000'000;

/// shoal's names for the environments that WarpDrive calls otherwise.
const std::map<std::string, std::string> kRenamed{{"single_acrobot", "acrobot"},
                                                  {"single_cartpole", "cartpole"},
                                                  {"single_continuous_mountain_car", "mountain_car_continuous"},
                                                  {"single_mountain_car", "mountain_car"},
                                                  {"single_pendulum", "pendulum"},
                                                  {"tag_gridworld_with_reset_pool", "tag_gridworld"}};

Schedule constant(double value) { return {{{0, value}}}; }

/// The product is exact at every point of either schedule, on both sides of a jump, and linear in between.
Schedule operator*(const Schedule& a, const Schedule& b) {
  std::set<std::int64_t> times;
  for (const Schedule* curve : {&a, &b}) {
    for (const Schedule::Point& point : curve->points) {
      if (curve->points.size() > 1 || (curve == &a && b.points.size() == 1)) times.insert(point.env_steps);
    }
  }
  Schedule product;
  for (const std::int64_t time : times) {
    const auto sides = [&](const Schedule& curve) {
      const auto first = std::ranges::lower_bound(curve.points, time, {}, &Schedule::Point::env_steps);
      const auto last = std::ranges::upper_bound(curve.points, time, {}, &Schedule::Point::env_steps);
      return first == last ? std::pair<double, double>(curve.at(time, 0), curve.at(time, 0))
                           : std::pair(first->value, (last - 1)->value);
    };
    const double before = sides(a).first * sides(b).first;
    const double after = sides(a).second * sides(b).second;
    product.points.push_back({time, before});
    if (after != before) product.points.push_back({time, after});
  }
  return product;
}

/// Reads with WarpDrive's keys and defaults, so that a mistake is named as it was written, and writes shoal's.
class Translation {
 public:
  Translation(const Value& tree, std::vector<std::string>& notes) : notes_(notes) {
    Section::read(&tree, "", [&](Section& root) {
      read_name(root);
      has_ddpg_ = uses_ddpg(root);
      root.section("env", [&](Section& env) { read_env(env); });
      root.section("trainer", [&](Section& trainer) { read_trainer(trainer); });
      root.section("sampler",
                   [&](Section& sampler) { sampler.section("params", [&](Section& params) { read_noise(params); }); });
      root.section("policy", [&](Section& policies) {
        for (const std::string& name : policies.keys()) {
          policies.require_name(name);
          put("policies." + name, Value::map(), policies, name);
          if (name == "shared" || policies.keys().size() == 1) put("policies." + name + ".groups", std::string("*"));
          policies.section(name, [&](Section& policy) { read_policy(policy, name); });
        }
      });
      root.section("saving", [&](Section& saving) { read_saving(saving); });
    });
  }

  Value take() { return std::move(result_); }

 private:
  void note(Section& section, const std::string& key, const std::string& remark) {
    section.record(key, {});
    if (section.has(key)) notes_.push_back(section.remark(key, remark));
  }

  void no_effect(Section& section, const std::string& key, const std::string& reason = "") {
    note(section, key, "has no effect" + (reason.empty() ? "" : "; " + reason));
  }

  /// WarpDrive's schedules count the steps of one GPU.
  Schedule read_schedule(Section& section, const std::string& key, float fallback, Range<float> range) const {
    Schedule curve = section.schedule(key, fallback, range, budget_ / gpus_);
    for (Schedule::Point& point : curve.points)
      point = {std::min(point.env_steps, kMaxEnvSteps / gpus_) * gpus_, point.value};
    return curve;
  }

  /// The value keeps the file and line of `key` in `source`, so that later errors point to WarpDrive's key.
  void put(const std::string& path, Value value, const Section& source, const std::string& key) {
    value.origin = source.origin_of(key);
    result_.put_at(path, std::move(value));
  }
  void put(const std::string& path, const auto& value) { result_.put_at(path, to_value(value)); }

  static bool uses_ddpg(const Section& root) {
    return root.has("policy") && std::ranges::any_of(root.find("policy")->items, [](const Value& policy) {
             return policy.find("algorithm") != nullptr && lower_case(policy.find("algorithm")->text) == "ddpg";
           });
  }

  /// An unknown name is kept, since an override may yet add a plug-in.
  void read_name(Section& root) {
    const std::string name = root.text("name", "");
    root.require(!name.empty(), "name", "is missing; in a WarpDrive config it names the environment");
    env_.name = kRenamed.contains(name) ? kRenamed.at(name) : name;
    const std::vector<EnvSpec> known = environments();
    if (const auto found = std::ranges::find(known, env_.name, &EnvSpec::name); found != known.end()) env_ = *found;
    put("env.name", to_value(env_.name), root, "name");
    if (name != "tag_gridworld_with_reset_pool") return;
    put("env.random_starts", true);
    note(root, "name", "becomes tag_gridworld with random_starts, in place of a pool of five layouts");
  }

  void read_env(Section& env) {
    const bool is_classic = std::ranges::count(env_.parameters, "max_episode_steps", &ParameterSpec::name) > 0;
    env.require(env.has("episode_length") || env_.time_limit > 0, "episode_length", "is missing");
    env_.time_limit = env.integer("episode_length", env_.time_limit, {1, 1'000'000});
    put(is_classic ? "env.max_episode_steps" : "env.episode_length", env_.time_limit);
    if (is_classic) no_effect(env, "reset_pool_size", "every episode draws a fresh start");
    if (is_classic || env_.name == "tag_gridworld") no_effect(env, "seed", "trainer.seed seeds the run");
    no_effect(env, "env_backend");
    for (const std::string& key : env.unread_keys()) {  // the environment checks these
      env.require_name(key);
      env.ignore(key);
      if (env.has(key)) result_.put_at("env." + key, *env.find(key));
    }
  }

  void read_trainer(Section& trainer) {
    const int gpus = gpus_ = trainer.integer("num_gpus", 1, {1, 65'536});
    const int envs_each = trainer.integer("num_envs", 10, {1, kMaxEnvs / gpus});
    const int batch = trainer.integer("train_batch_size", 10'000, {1, kMostInt});
    trainer.require(batch >= envs_each, "train_batch_size", fmt::format("must be at least num_envs, {}", envs_each));
    const int rollout_steps = batch / envs_each;
    const std::int64_t steps_per_update = std::int64_t{envs_each} * gpus * rollout_steps;
    const std::int64_t episodes = trainer.long_integer("num_episodes", 10'000, {1, kMaxEpisodes});
    const std::int64_t updates = std::max<std::int64_t>(episodes * env_.time_limit / batch, 1);
    trainer.require(updates < kMostInt && updates <= kMaxEnvSteps / steps_per_update, "num_episodes",
                    "takes over 2^31 updates or 10^15 env steps; lower it");
    budget_ = updates * steps_per_update;
    n_step_ = trainer.integer("n_step", 1, {1, 1000});
    if (!has_ddpg_) no_effect(trainer, "n_step", "it is for DDPG");

    put("num_envs", envs_each * gpus);
    put("seed", trainer.long_integer("seed", 0, {0, std::numeric_limits<std::int64_t>::max()}));
    put("train.rollout_steps", to_value(rollout_steps), trainer, "train_batch_size");
    put("train.env_steps", to_value(budget_), trainer, "num_episodes");
    if (gpus > 1) note(trainer, "num_gpus", "multiplies num_envs and the steps of schedules; --device picks the GPUs");
    no_effect(trainer, "env_backend", "--device picks the back end");
    no_effect(trainer, "evaluator", "`shoal eval` scores a run");
    // Of WarpDrive's environments only the mountain cars report a goal. A negative ratio turns it off.
    const float ratio = trainer.real("neg_pos_env_ratio", 0, {-1e9f, 1e9f});
    const bool has_goal = env_.groups.empty() || env_.name.starts_with("mountain_car");
    if (has_goal && !has_ddpg_) {
      failures_per_success_ = std::max(ratio, 0.f);
    } else {
      no_effect(trainer, "neg_pos_env_ratio", has_goal ? "it is for A2C and PPO" : "this environment reports no goal");
    }
  }

  void read_noise(Section& params) {
    no_effect(params, "use_argmax", "`shoal eval --greedy` takes the likeliest actions");
    if (!has_ddpg_) {
      for (const char* key : {"damping", "stddev", "scale"}) no_effect(params, key, "it is for DDPG");
      return;
    }
    const Schedule damping = read_schedule(params, "damping", 0.15f, {0, 1});
    if (damping.points.size() > 1) note(params, "damping", "keeps its first value; it takes no schedule here");
    damping_ = damping.at(0, 0);
    noise_ = read_schedule(params, "stddev", 0.2f, {0, 100});
    noise_ = noise_ * read_schedule(params, "scale", 1, {0, 100});
    // WarpDrive's noise is in the action's units, and shoal's a share of half its range.
    if (env_.groups.empty() || !env_.groups.front().actions.is_continuous()) return;
    const ActionSpace& actions = env_.groups.front().actions;
    noise_ = noise_ * constant(2 / (actions.high.front() - actions.low.front()));
  }

  void read_policy(Section& policy, const std::string& name) {
    const std::string to = "policies." + name + ".";
    const std::vector<std::string> algorithms{"a2c", "ppo", "ddpg"};
    const std::string& algorithm = algorithms[policy.choice("algorithm", 0, algorithms)];
    put(to + "algorithm", to_value(algorithm), policy, "algorithm");
    put(to + "gamma", policy.real("gamma", 0.98f, {0, 1}));
    put(to + "activation", std::string("relu"));
    put(to + "adam_epsilon", 1e-8f);
    const bool clips = policy.flag("clip_grad_norm", true);
    if (!clips) no_effect(policy, "max_grad_norm", "clip_grad_norm is off");
    put(to + "max_gradient_norm", clips ? policy.real("max_grad_norm", 0.5f, {0, 1e9f}) : 0.f);
    algorithm == "ddpg" ? read_ddpg(policy, to) : read_on_policy(policy, to, algorithm == "ppo");

    if (policy.flag("to_train", false)) return;
    const bool has_weights = result_.find("policies")->find(name)->find("load") != nullptr;
    put(to + "mode", std::string(has_weights ? "frozen" : "random"));
    if (!has_weights) notes_.push_back(policy.remark("to_train", "is not true, so the policy acts at random"));
  }

  void read_on_policy(Section& policy, const std::string& to, bool is_ppo) {
    put(to + "learning_rate", read_rate(policy, "lr"));
    put(to + "entropy_weight", read_schedule(policy, "entropy_coeff", 0.05f, {0, 1000}));
    // shoal's weight is on half the squared error.
    put(to + "value_weight", read_schedule(policy, "vf_loss_coeff", 0.01f, {0, 500}) * constant(2));
    put(to + "normalize_advantages", policy.flag("normalize_advantage", false));
    put(to + "normalize_values", policy.flag("normalize_return", false));
    put(to + "gae_lambda", 1.f);
    put(to + "bootstrap_time_limit", false);
    put(to + "shared_layers", true);
    if (failures_per_success_ > 0) put(to + "failures_per_success", failures_per_success_);
    no_effect(policy, "tau", "it is for DDPG");
    if (is_ppo) {
      put(to + "epochs", 1);
      put(to + "minibatches", 1);
    }
    no_effect(policy, "clip_param", "with one update on each rollout the ratio is always 1, as in WarpDrive");
    policy.section("model", [&](Section& model) {
      put(to + "hidden", to_value(read_layers(model)), model, "fc_dims");
      read_weights(model, "model_ckpt_filepath", to);
    });
  }

  /// WarpDrive has no replay buffer, so shoal's keys for the buffer keep their defaults.
  void read_ddpg(Section& policy, const std::string& to) {
    for (const char* key : {"entropy_coeff", "vf_loss_coeff", "normalize_advantage", "normalize_return", "clip_param"})
      no_effect(policy, key, "it is for A2C and PPO");
    put(to + "warmup_steps", 0);
    put(to + "n_step", n_step_);
    put(to + "noise", std::string("ornstein_uhlenbeck"));
    put(to + "noise_std", noise_);
    put(to + "noise_theta", damping_);
    put(to + "tau", policy.real("tau", 0.005f, {0, 1}));
    if (is_split(policy, "lr")) {
      policy.section("lr", [&](Section& rates) {
        put(to + "learning_rate", read_rate(rates, "actor"));
        put(to + "critic_learning_rate", read_rate(rates, "critic"));
      });
    } else {
      put(to + "learning_rate", read_rate(policy, "lr"));
    }
    policy.section("model", [&](Section& model) { read_ddpg_model(model, to); });
  }

  void read_ddpg_model(Section& model, const std::string& to) {
    std::vector<int> widths;
    const auto read_actor = [&](Section& actor) {
      put(to + "hidden", to_value(widths = read_layers(actor)), actor, "fc_dims");
    };
    model.section("actor", read_actor);
    if (model.has("actor")) {
      for (const char* key : {"type", "fc_dims"}) no_effect(model, key, "the actor and the critic have their own");
    } else {
      read_actor(model);
    }
    model.section("critic", [&](Section& critic) {
      if (read_layers(critic) != widths) no_effect(critic, "fc_dims", "the critic has the actor's widths");
    });
    if (is_split(model, "model_ckpt_filepath")) {
      model.section("model_ckpt_filepath", [&](Section& files) {
        read_weights(files, "actor", to);
        if (!files.text("critic", "").empty()) no_effect(files, "critic", "the actor's file holds both");
      });
    } else {
      read_weights(model, "model_ckpt_filepath", to);
    }
  }

  /// Whether the key is a map, with one value for the actor and one for the critic.
  static bool is_split(const Section& section, const std::string& key) {
    return section.has(key) && section.find(key)->kind == Value::Kind::kMap;
  }

  Schedule read_rate(Section& section, const std::string& key) const {
    return read_schedule(section, key, 1e-4f, {0, 10});
  }

  std::vector<int> read_layers(Section& model) {
    const std::string type = model.text("type", "fully_connected");
    if (type != "fully_connected" && type != "fully_connected_actor" && type != "fully_connected_action_value_critic")
      no_effect(model, "type", "the network is fully connected");
    no_effect(model, "init_method", "weights start orthogonal");
    for (const char* key : {"output_w", "output_b"}) no_effect(model, key, "actions span the environment's bounds");
    return model.integers("fc_dims", {64, 64}, {1, kernels::kMaxWidth});
  }

  void read_weights(Section& section, const std::string& key, const std::string& to) {
    if (!section.text(key, "").empty()) result_.put_at(to + "load", *section.find(key));
  }

  void read_saving(Section& saving) {
    put("train.checkpoint_every", saving.integer("model_params_save_freq", 1000, {0, kMostInt}));
    no_effect(saving, "metrics_log_freq", "every iteration is logged");
    for (const char* key : {"basedir", "name", "tag"}) no_effect(saving, key, "--out names the run's folder");
    no_effect(saving, "use_wandb");
  }

  std::vector<std::string>& notes_;
  Value result_ = Value::map();
  EnvSpec env_;  // with its default parameters; only the name where it is not built in
  bool has_ddpg_ = false;
  int gpus_ = 1;
  int n_step_ = 0;
  float failures_per_success_ = 0;
  std::int64_t budget_ = 0;
  Schedule noise_;
  float damping_ = 0;
};

}  // namespace

bool is_warpdrive(const Value& tree) {
  const Value* env = tree.find("env");
  if (env != nullptr && (env->find("name") != nullptr || env->find("plugin") != nullptr)) return false;
  return tree.find("trainer") != nullptr || tree.find("policy") != nullptr || tree.find("saving") != nullptr;
}

Value translate_warpdrive(const Value& tree, std::vector<std::string>& notes) {
  return Translation(tree, notes).take();
}

}  // namespace shoal::engine
