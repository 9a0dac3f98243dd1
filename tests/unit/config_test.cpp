#include "config/settings.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using testing::HasSubstr;

config::Settings read(const std::string& yaml) { return config::read_settings(Config::parse(yaml)); }
config::Settings read_spread(const std::string& yaml) { return read("env: {name: mpe_spread}\n" + yaml); }

TEST(Configs, ReadNumbersAsPeopleWriteThem) {
  for (const char* text : {"1500000", "1_500_000", "1.5e6", "1.5M", "+1500k", "1500000.0", "01500000"}) {
    EXPECT_EQ(read_spread(std::string("num_envs: ") + text).num_envs, 1'500'000) << text;
  }
  EXPECT_EQ(read_spread("seed: 9223372036854775807").seed, 9223372036854775807U);
  EXPECT_FALSE(read_spread("cuda_graphs: No").machine.cuda.graphs);
}

TEST(Configs, RefuseMistakesByLineKeyAndCure) {
  const std::vector<std::array<std::string, 2>> cases{
      {"num_env: 3", "config:2: unknown key 'num_env'; did you mean num_envs?"},
      {"train:\n  rollout_step: 3", "config:3: unknown key 'train.rollout_step'; did you mean rollout_steps?"},
      {"num_envs: 0", "num_envs must be a whole number from 1 to"},
      {"num_envs: 2.5", "not '2.5'"},
      {"num_envs: 1e30", "not '1e30'"},
      {"num_envs: '3'", "the quoted text '3'"},
      {"num_envs: [3]", "not a list of 1"},
      {"seed: -1", "seed must be"},
      {"seed: 1\nseed: 2", "config:3: the key 'seed' appears twice"},
      {"train: 5", "train must hold lines of the form"},
      {"train:\n\titerations: 1", "config:3: this line is indented with a tab"},
      {"train: {iterations: 1", "not valid YAML"},
      {"---\nseed: 1", "a second document"},
      {"device: xpu", "device cannot be 'xpu', which is Intel's"},
      {"device: cuda:0,0", "lists a GPU twice"},
      {"device: cuda:-1", "use auto, cpu, cuda or cuda:N"},
      {"precision: fp16", "precision cannot be 'fp16'"},
      {"cuda_graphs: 1", "must be true or false"},
      {"policies:\n agent:\n  gamma: 0,9", "numbers take a decimal point"},
      {"policies: {agent: {gamma: nan}}", "policies.agent.gamma must be a number from 0 to 1"},
      {"policies: {agent: {hidden: 64}}", "square brackets"},
      {"policies: {agent: {hidden: [64, 0]}}", "not '0'"},
      {"policies: {agent: {hidden: [16384, 16384, 16384]}}", "more than 268435456 parameters"},
      {"policies: {agent: {learning_rate: [[5, 1], [5, 0]]}}", "in rising order"},
      {"policies: {agent: {mode: frozen}}", "set `load`"},
      {"policies: {agent: {load: /no/such/run}}", "cannot read /no/such/run"},
      {"policies: {a: {}, b: {}}", "which the policy a drives already"},
      {"policies: {a.b: {}}", "ASCII letters"},
      {"policies: {agent: {mode: random, load: a}}", "no effect on a random policy"},
      {"seeds: [1, 2, 1]", "lists a seed twice"},
      {"a: &a [*a]", "an alias stands inside"},
      {"a: " + std::string(100, '[') + std::string(100, ']'), "nested more than 32 deep"}};
  for (const auto& mistake : cases) EXPECT_THAT([&] { read_spread(mistake[0]); }, refuses(mistake[1])) << mistake[0];

  EXPECT_THAT([] { read(""); }, refuses("env.name is missing", "mpe_spread"));
  EXPECT_THAT([] { read("env: {name: mpe_spred}"); }, refuses("did you mean mpe_spread?"));
  EXPECT_THAT([] { read("env: {name: mpe_spread, n: 3}"); }, refuses("'env.n'; did you mean N?"));
  EXPECT_THAT([] { read("env: {name: tag_continuous, min_turn: 2}"); },
              refuses("env.min_turn must not exceed max_turn"));
  EXPECT_THAT([] { read("env: {name: tag_gridworld}\npolicies: {taggers: {}}"); }, refuses("did you mean tagger?"));
  EXPECT_THAT([] { read("env: {name: test_clock}\npolicies: {all: {groups: [walker, sitter]}}"); },
              refuses("joins walker and sitter"));
}

TEST(Configs, RefuseRunawayAliases) {
  std::string yaml = "a: &a [x, x, x, x, x, x, x, x, x]\n";
  for (char name = 'b'; name < 'n'; ++name) {
    yaml += std::string{name, ':', ' ', '&', name, ' ', '['};
    for (int i = 0; i < 9; ++i) yaml += std::string{'*', static_cast<char>(name - 1), ',', ' '};
    yaml += "x]\n";
  }
  EXPECT_THAT([&] { Config::parse(yaml); }, refuses("once aliases are expanded"));
}

TEST(Configs, MergeKeysYieldToWrittenOnes) {
  const config::Settings settings = read(
      "env: {name: tag_gridworld}\n"
      "policies:\n  tagger: &shared {epochs: 7, gamma: 0.5}\n  runner: {epochs: 2, <<: *shared}\n");
  EXPECT_EQ(settings.policies[1].ppo.epochs, 2);
  EXPECT_EQ(settings.policies[1].gamma, 0.5f);
}

TEST(Configs, GiveUnclaimedGroupsTheirOwnPolicy) {
  const config::Settings settings =
      read("env: {name: tag_gridworld}\npolicies: {prey: {groups: runner, mode: random}}");
  ASSERT_EQ(settings.policies.size(), 2);
  EXPECT_EQ(settings.policies[0].team.agents, 1);
  EXPECT_EQ(settings.policies[1].name, "tagger");
  EXPECT_TRUE(settings.policies[1].learns());
}

TEST(Configs, OverridesChangeOnlyTheirCopy) {
  const Config original = Config::parse("env: {name: mpe_spread}");
  const Config changed = Config(original).set("env.N", 5).set("env.local_ratio", 1e-7).set("cuda_graphs", false);
  EXPECT_EQ(original.environment().agents, 3);
  EXPECT_EQ(changed.environment().agents, 5);
  EXPECT_THAT(changed.resolved(), testing::AllOf(HasSubstr("local_ratio: 1.0e-07"), HasSubstr("cuda_graphs: false")));
  EXPECT_THAT([&] { Config(original).set("env.name.x", 1); }, refuses("env.name is 'mpe_spread', not a section"));
  EXPECT_THAT([&] { Config(original).set("env..N", 1); }, refuses("is not a key"));
}

TEST(Configs, IterationsOverrideTheStepBudget) {
  EXPECT_EQ(read_spread("num_envs: 10\ntrain: {rollout_steps: 10, env_steps: 1001}").iterations(), 11);
  EXPECT_EQ(read_spread("train: {iterations: 3, env_steps: 1G}").iterations(), 3);
}

TEST(Configs, SchedulesAreLinearBetweenPoints) {
  const config::Curve rate =
      read_spread(
          "train: {env_steps: 2k, iterations: 5}\npolicies: {agent: {learning_rate: [[100, 1], [200, 3], [50%, 0]]}}")
          .policies[0]
          .adam.learning_rate;
  EXPECT_EQ(rate.at(0), 1);
  EXPECT_EQ(rate.at(150), 2);
  EXPECT_EQ(rate.at(600), 1.5);
  EXPECT_EQ(rate.at(5000), 0);
}

TEST(Configs, EveryShippedOneResolvesToItself) {
  for (const auto& file : std::filesystem::recursive_directory_iterator(source_file("configs"))) {
    if (file.is_directory()) continue;
    const std::string resolved = Config::load(file).resolved();
    EXPECT_EQ(Config::parse(resolved).resolved(), resolved);
  }
}

TEST(Configs, TheReferenceListsEveryKey) {
  const std::string page = read_bytes(source_file("docs/config.md"));
  const config::Value keys = read_spread("").resolved;
  const auto expect_listed = [&](const config::Value& section, const std::string& prefix) {
    for (const config::Value& key : section.items) {
      if (key.kind == config::Value::Kind::kMap) continue;
      EXPECT_TRUE(page.find("`" + prefix + key.key + "`") != std::string::npos) << prefix << key.key;
    }
  };
  expect_listed(keys, "");
  expect_listed(*keys.find("train"), "train.");
  expect_listed(*keys.find("distributed"), "distributed.");
  expect_listed(*keys.find("policies")->find("agent"), "");
  expect_listed(*read_spread("policies: {agent: {mode: random, algorithm: td3, noise: ornstein_uhlenbeck}}")
                     .resolved.find("policies")
                     ->find("agent"),
                "");
}

}  // namespace
}  // namespace shoal::test
