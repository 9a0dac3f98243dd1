#include "config/warpdrive.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>

#include "config/scalars.h"
#include "config/settings.h"
#include "config/wording.h"

namespace shoal::config {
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

Curve constant(double value) { return {{{0, value}}}; }

/// Exact at the points of both.
Curve operator*(const Curve& a, const Curve& b) {
  std::map<std::int64_t, double> values;
  for (const Curve::Point& point : a.points) values[point.env_steps] = point.value * b.at(point.env_steps);
  for (const Curve::Point& point : b.points) values.try_emplace(point.env_steps, point.value * a.at(point.env_steps));
  Curve product;
  for (const auto& [env_steps, value] : values) product.points.push_back({env_steps, value});
  return product;
}

/// Reads with WarpDrive's keys and defaults, so that a mistake is named as it was written, and writes shoal's.
class Translation {
 public:
  Translation(const Value& tree, std::vector<std::string>& notes) : notes_(notes) {
    Section::read(&tree, "", [&](Section& root) {
      read_name(root);
      has_ddpg_ = uses_ddpg(root);
      within(root, "env", [&](Section& env) { read_env(env); });
      within(root, "trainer", [&](Section& trainer) { read_trainer(trainer); });
      within(root, "sampler", [&](Section& sampler) {
        if (has_ddpg_) within(sampler, "params", [&](Section& params) { read_noise(params); });
      });
      root.section("policy", [&](Section& policies) {
        for (const std::string& name : policies.keys()) {
          policies.require_name(name);
          put("policies." + name, Value::map(), policies, name);
          within(policies, name, [&](Section& policy) { read_policy(policy, name); });
        }
      });
      within(root, "saving", [&](Section& saving) { read_saving(saving); });
      note_the_rest(root);
    });
  }

  Value take() { return std::move(result_); }

 private:
  /// WarpDrive passes over the keys that it does not know, so here they get a note and no refusal.
  void within(Section& parent, const std::string& key, const std::function<void(Section&)>& read) {
    parent.section(key, [&](Section& section) {
      read(section);
      note_the_rest(section);
    });
  }

  void note(Section& section, const std::string& key, const std::string& remark) {
    section.ignore(key);
    if (section.has(key)) notes_.push_back(section.remark(key, remark));
  }

  void no_effect(Section& section, const std::string& key, const std::string& reason = "") {
    note(section, key, "has no effect" + (reason.empty() ? "" : "; " + reason));
  }

  void note_the_rest(Section& section) {
    for (const std::string& key : section.unread_keys()) {
      const std::string meant = nearest(key, section.read_keys());
      no_effect(section, key, meant.empty() ? "" : fmt::format("did you mean {}?", meant));
    }
  }

  /// What `key` of `source` became keeps its line, for the checks that follow the overrides.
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
    const int gpus = trainer.integer("num_gpus", 1, {1, 65'536});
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
    if (has_ddpg_) n_step_ = trainer.integer("n_step", 1, {1, 1000});

    put("num_envs", envs_each * gpus);
    put("seed", trainer.long_integer("seed", 0, {0, std::numeric_limits<std::int64_t>::max()}));
    put("train.rollout_steps", to_value(rollout_steps), trainer, "train_batch_size");
    put("train.env_steps", to_value(budget_), trainer, "num_episodes");
    if (gpus > 1) note(trainer, "num_gpus", "only multiplies num_envs; --device picks the GPUs");
    no_effect(trainer, "env_backend", "--device picks the back end");
    no_effect(trainer, "evaluator", "`shoal eval` scores a run");
    no_effect(trainer, "neg_pos_env_ratio", "every environment counts in an update");
  }

  void read_noise(Section& params) {
    const Curve damping = params.curve("damping", 0.15f, {0, 1}, budget_);
    if (damping.points.size() > 1) note(params, "damping", "keeps its first value; it takes no schedule here");
    damping_ = damping.at(0);
    noise_ = params.curve("stddev", 0.2f, {0, 100}, budget_);
    noise_ = noise_ * params.curve("scale", 1, {0, 100}, budget_);
    // WarpDrive's noise is in the action's units, and shoal's a share of half its range.
    if (env_.groups.empty() || !env_.groups.front().actions.is_continuous()) return;
    const ActionSpace& actions = env_.groups.front().actions;
    noise_ = noise_ * constant(2 / (actions.high.front() - actions.low.front()));
  }

  void read_policy(Section& policy, const std::string& name) {
    const std::string to = "policies." + name + ".";
    if (name == "shared" && env_.groups.size() > 1) {
      std::vector<std::string> groups;
      for (const GroupSpec& group : env_.groups) groups.push_back(group.name);
      put(to + "groups", groups);
    }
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
    put(to + "entropy_weight", policy.curve("entropy_coeff", 0.05f, {0, 1000}, budget_));
    // shoal's weight is on half the squared error.
    put(to + "value_weight", policy.curve("vf_loss_coeff", 0.01f, {0, 500}, budget_) * constant(2));
    put(to + "normalize_advantages", policy.flag("normalize_advantage", false));
    put(to + "normalize_values", policy.flag("normalize_return", false));
    put(to + "gae_lambda", 1.f);
    put(to + "shared_layers", true);
    if (is_ppo) {
      put(to + "epochs", 1);
      put(to + "minibatches", 1);
    }
    no_effect(policy, "clip_param", "with one update on each rollout the ratio is always 1, as in WarpDrive");
    within(policy, "model", [&](Section& model) {
      put(to + "hidden", to_value(read_layers(model)), model, "fc_dims");
      read_weights(model, "model_ckpt_filepath", to);
    });
  }

  /// WarpDrive has no replay buffer, and so no keys for one: those keep their defaults.
  void read_ddpg(Section& policy, const std::string& to) {
    put(to + "warmup_steps", 0);
    put(to + "n_step", n_step_);
    put(to + "noise", std::string("ornstein_uhlenbeck"));
    put(to + "noise_std", noise_);
    put(to + "noise_theta", damping_);
    if (policy.has("tau")) put(to + "tau", policy.real("tau", 0, {0, 1}));
    if (is_split(policy, "lr")) {
      within(policy, "lr", [&](Section& rates) {
        put(to + "learning_rate", read_rate(rates, "actor"));
        put(to + "critic_learning_rate", read_rate(rates, "critic"));
      });
    } else {
      put(to + "learning_rate", read_rate(policy, "lr"));
    }
    within(policy, "model", [&](Section& model) { read_ddpg_model(model, to); });
  }

  void read_ddpg_model(Section& model, const std::string& to) {
    std::vector<int> widths;
    const auto read_actor = [&](Section& actor) {
      put(to + "hidden", to_value(widths = read_layers(actor)), actor, "fc_dims");
    };
    model.has("actor") ? within(model, "actor", read_actor) : read_actor(model);
    within(model, "critic", [&](Section& critic) {
      if (read_layers(critic) != widths) no_effect(critic, "fc_dims", "the critic has the actor's widths");
    });
    if (is_split(model, "model_ckpt_filepath")) {
      within(model, "model_ckpt_filepath", [&](Section& files) {
        read_weights(files, "actor", to);
        if (!files.text("critic", "").empty()) no_effect(files, "critic", "the actor's file holds both");
      });
    } else {
      read_weights(model, "model_ckpt_filepath", to);
    }
  }

  /// Into an actor's and a critic's.
  static bool is_split(const Section& section, const std::string& key) {
    return section.has(key) && section.find(key)->kind == Value::Kind::kMap;
  }

  Curve read_rate(Section& section, const std::string& key) const {
    return section.curve(key, 1e-4f, {0, 10}, budget_);
  }

  std::vector<int> read_layers(Section& model) {
    const std::string type = model.text("type", "fully_connected");
    if (type != "fully_connected" && type != "fully_connected_actor" && type != "fully_connected_action_value_critic")
      no_effect(model, "type", "the network is fully connected");
    no_effect(model, "init_method", "weights start orthogonal");
    for (const char* key : {"output_w", "output_b"}) no_effect(model, key, "actions span the environment's bounds");
    return model.integers("fc_dims", {64, 64}, {1, learn::kMaxWidth});
  }

  void read_weights(Section& section, const std::string& key, const std::string& to) {
    if (!section.text(key, "").empty()) result_.put_at(to + "load", *section.find(key));
  }

  void read_saving(Section& saving) {
    put("train.checkpoint_every", saving.integer("model_params_save_freq", 1000, {0, kMostInt}));
    no_effect(saving, "metrics_log_freq", "every iteration is logged");
    for (const char* key : {"basedir", "name", "tag"}) no_effect(saving, key, "--out names the run's folder");
  }

  std::vector<std::string>& notes_;
  Value result_ = Value::map();
  EnvSpec env_;  // with its default parameters; only the name where it is not built in
  bool has_ddpg_ = false;
  int n_step_ = 0;
  std::int64_t budget_ = 0;
  Curve noise_;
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

}  // namespace shoal::config
