#include <clocale>
#include <locale>

#include "engine/algorithms/ppo/settings.h"
#include "engine/base/files.h"
#include "engine/settings/settings.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using testing::HasSubstr;

engine::Settings read(const std::string& yaml) { return engine::read_settings(Config::parse(yaml)); }
engine::Settings read_spread(const std::string& yaml) { return read("env: {name: mpe_spread}\n" + yaml); }

TEST(Configs, ReadNumbersAsPeopleWriteThem) {
  for (const char* text : {"1500000", "1_500_000", "1.5e6", "1.5M", "+1500k", "1500000.0", "01500000", "0x16e360"}) {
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
      {"seed: 1\nseed: 2", "config:3: the key 'seed' appears twice, first at config:2"},
      {"iterations: 3", "did you mean train.iterations?"},
      {"gamma: 0.5", "did you mean policies.agent.gamma?"},
      {"train.iterations: 3", "dotted keys are for the command line"},
      {"sede: 3", "did you mean seed?"},
      {"seed\u200b: 3", "'seed<zero-width space>'"},
      {"seed:\u00a03", "config:2: this line has a no-break space"},
      {"seed: 1\x04", "config:2: remove the control character '\\x04'"},
      {"seed:1\nnum_envs: 2", "a space follows each key's colon"},
      {"seed: !include other.yaml", "the tag '!include' means nothing"},
      {"```", "config:2: this line is a Markdown fence"},
      {"seed: '1'", "remove the quotes"},
      {"device: \"cpu\n", "a quote on or before this line is never closed"},
      {R"(device: "C:\gpu")", "single quotes"},
      {R"(device: "cpu\0")", "cannot hold"},
      {"num_envs: 10.000", "a point does not group digits"},
      {"num_envs: 1,000,000", "no commas"},
      {"seeds:\n- 1\n- one", "config:4: seeds must be a whole number"},
      {"policies: {agent: {gamma: 0,9}}", "numbers take a decimal point"},
      {"policies: {agent: {hidden: [1,024]}}", "no commas"},
      {"policies: {agent: {clip: [[0, 0,2]]}}", "numbers take a decimal point"},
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
      {"policies: {agent: {network: 64}}", "must be a list of layers"},
      {"policies: {agent: {network: [64]}}", "unknown layer '64'"},
      {"policies: {agent: {network: [{dens: 64}]}}", "did you mean dense?"},
      {"policies: {agent: {network: [dense]}}", "write {dense: 64}"},
      {"policies: {agent: {network: [{dense: 0}]}}", "not '0'"},
      {"policies: {agent: {network: [{dense: {sise: 8}}]}}", "did you mean size?"},
      {"policies: {agent: {network: [{dense: 8, gru: 8}]}}", "one layer in each entry"},
      {"policies: {agent: {network: [{layer_norm: 8}]}}", "takes none"},
      {"policies: {agent: {network: [{gru: 12}]}}", "multiple of 8"},
      {"policies: {agent: {network: [{dense: 8}], hidden: [8]}}", "cannot stand beside `network`"},
      {"policies: {agent: {network: [{dense: 8}], gru_size: 8}}", "cannot stand beside `network`"},
      {"policies: {agent: {critic_network: [], shared_layers: true}}", "while shared_layers is on"},
      {"policies: {agent: {hidden: 64}}", "square brackets"},
      {"policies: {agent: {hidden: [64, 0]}}", "not '0'"},
      {"policies: {agent: {hidden: [16384, 16384, 16384]}}", "more than 268435456 parameters"},
      {"policies: {agent: {learning_rate: [[5, 1], [4, 0]]}}", "in rising order"},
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
  EXPECT_THAT([] { read("evn: {name: cartpole}"); }, refuses("config:1: unknown key 'evn'; did you mean env?"));
  EXPECT_THAT([] { read("env: {nme: cartpole}"); }, refuses("'env.nme'; did you mean name?"));
  EXPECT_THAT([] { read("env: {name: mpe_spred}"); }, refuses("did you mean mpe_spread?"));
  EXPECT_THAT([] { read("env: {name: mpe_spread, n: 3}"); }, refuses("'env.n'; did you mean N?"));
  EXPECT_THAT([] { read("env: {name: tag_continuous, min_turn: 2}"); },
              refuses("env.min_turn must not exceed max_turn"));
  EXPECT_THAT([] { read("env: {name: tag_gridworld}\npolicies: {taggers: {}}"); }, refuses("did you mean tagger?"));
  EXPECT_THAT([] { read("env: {name: test_clock}\npolicies: {all: {groups: [walker, sitter]}}"); },
              refuses("joins walker and sitter"));
}

TEST(Configs, TakeCommasWithoutSpacesBetweenItems) {
  EXPECT_THAT(
      short_form_of(read_spread("policies: {agent: {hidden: [64,32],gamma: 0.5,epochs: 2}}").policies[0].architecture)
          .value()
          .hidden,
      testing::ElementsAre(64, 32));
}

/// The text's code units, each with its least byte first or last.
template <class Unit>
std::string encode(std::basic_string_view<Unit> text, bool big_endian) {
  std::string bytes;
  for (const Unit unit : text) {
    for (std::size_t i = 0; i < sizeof unit; ++i)
      bytes += static_cast<char>(unit >> 8 * (big_endian ? sizeof unit - 1 - i : i));
  }
  return bytes;
}

TEST(Configs, AreReadHoweverAnEditorSavedThem) {
  const TemporaryFolder temporary;
  const std::filesystem::path folder = temporary / "Überläufe: 実験";
  engine::create_folder(folder);
  engine::replace_file(folder / "é𝄞.json", R"([{"state": [0, 0, 0, 0]}])");

  using namespace std::string_view_literals;
  constexpr auto kUtf16 = u"\ufeff# größe\r\nenv: {name: cartpole, start_states: é𝄞.json}\r\nseed: 7\r\n"sv;
  constexpr auto kUtf32 = U"\ufeff# größe\nenv: {name: cartpole, start_states: é𝄞.json}\nseed: 7"sv;
  const std::vector<std::string> files{"\ufeffenv:\r\n  name: cartpole\r\n  start_states: é𝄞.json\r\nseed: 7\r\n",
                                       "env: {name: cartpole, start_states: é𝄞.json} # old Mac\rseed: 7\r",
                                       "# Latin-1: gr\xf6\xdf\nenv: {name: cartpole, start_states: é𝄞.json}\nseed:\t7",
                                       encode(kUtf16, false),
                                       encode(kUtf16, true),
                                       encode(kUtf16.substr(1), false),
                                       encode(kUtf16.substr(1), true),
                                       encode(kUtf32.substr(1), false),
                                       encode(kUtf32.substr(1), true),
                                       encode(kUtf32, false),
                                       encode(kUtf32, true)};
  for (const std::string& bytes : files) {
    engine::replace_file(folder / "配置.yaml", bytes);
    EXPECT_THAT(Config::load(folder / "配置.yaml").resolved(),
                testing::AllOf(HasSubstr("実験/é𝄞.json"), HasSubstr("\nseed: 7\n")));
  }
  EXPECT_THAT([] { read(encode(u"\ufefftrain:\r\n\titerations: 1"sv, false)); }, refuses("config:2", "a tab"));
  EXPECT_THAT([&] { read(encode(kUtf16, false) + "x"); }, refuses("is damaged"));
  EXPECT_THAT([&] { read(encode(kUtf16, false) + "\x34\xd8"); }, refuses("is damaged"));  // half of a pair
}

/// While it lives the whole program writes 1.234,5, as one that embeds shoal may.
class GermanLocale {
 public:
  GermanLocale() {
    struct Punctuation : std::numpunct<char> {
      char do_decimal_point() const override { return ','; }
      char do_thousands_sep() const override { return '.'; }
      std::string do_grouping() const override { return "\3"; }
    };
    std::locale::global(std::locale(std::locale::classic(), new Punctuation));
    testing::Test::RecordProperty("c_locale", std::setlocale(LC_ALL, "de_DE.UTF-8") != nullptr ? "German" : "absent");
  }
  ~GermanLocale() { std::locale::global(std::locale::classic()); }
};

TEST(Configs, AreReadAndWrittenAlikeInAnyLocale) {
  const GermanLocale locale;
  const TemporaryFolder folder;
  Config config = Config::parse("%YAML 1.2\n---\nenv: {name: pendulum, g: 9.81}\nnum_envs: 1.024k\ndevice: cpu");
  config.set("policies.agent.gamma", 0.25).set("train.iterations", 1).set("train.rollout_steps", 1);
  train(config, {folder / "run"});
  EXPECT_THAT(Config::from_run(folder / "run").resolved(),
              testing::AllOf(HasSubstr("g: 9.81\n"), HasSubstr("num_envs: 1024\n"), HasSubstr("gamma: 0.25\n")));
  EXPECT_THAT(read_bytes(folder / "run/metrics.jsonl"), HasSubstr(R"("env_steps":1024,)"));
  EXPECT_THAT(check_trace(source_file("tests/data/traces/cartpole_angle.json"), Config().set("device", "cpu")).problems,
              testing::IsEmpty());
}

TEST(Configs, MergeKeysYieldToWrittenOnes) {
  const engine::Settings settings = read(
      "env: {name: tag_gridworld}\n"
      "policies:\n  tagger: &shared {epochs: 7, gamma: 0.5}\n  runner: {epochs: 2, <<: *shared}\n");
  EXPECT_EQ(dynamic_cast<const engine::ppo::Settings&>(*settings.policies[1].learner).epochs, 2);
  EXPECT_EQ(settings.policies[1].learner->gamma, 0.5f);
}

TEST(Configs, GiveUnclaimedGroupsTheirOwnPolicy) {
  const engine::Settings settings =
      read("env: {name: tag_gridworld}\npolicies: {prey: {groups: runner, mode: random}}");
  ASSERT_EQ(settings.policies.size(), 2);
  EXPECT_EQ(settings.policies[0].agent_set.agents, 1);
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
  EXPECT_THAT([&] { Config(original).set("seed", "#3"); }, refuses("would start a comment"));
}

TEST(Configs, IterationsOverrideTheStepBudget) {
  EXPECT_EQ(read_spread("num_envs: 10\ntrain: {rollout_steps: 10, env_steps: 1001}").iterations(), 11);
  EXPECT_EQ(read_spread("train: {iterations: 3, env_steps: 1G}").iterations(), 3);
}

TEST(Configs, SchedulesAreLinearBetweenPoints) {
  const engine::Schedule rate =
      read_spread(
          "train: {env_steps: 2k, iterations: 5}\npolicies: {agent: {learning_rate: [[100, 1], [200, 3], [50%, 0]]}}")
          .policies[0]
          .learner->adam.learning_rate;
  EXPECT_EQ(rate.at(0, 2000), 1);
  EXPECT_EQ(rate.at(150, 2000), 2);
  EXPECT_EQ(rate.at(600, 2000), 1.5);
  EXPECT_EQ(rate.at(5000, 2000), 0);
}

TEST(Configs, PercentagesFollowTheLongerBudget) {
  for (const auto& [budget, halfway] : {std::pair("iterations: 8", 4), std::pair("iterations: 2", 2)}) {
    const engine::Settings run = read_spread(std::string("num_envs: 10\ntrain: {rollout_steps: 10, env_steps: 400, ") +
                                             budget + "}\npolicies: {agent: {learning_rate: [[0, 1], [100%, 0]]}}");
    EXPECT_EQ(run.scheduled(run.policies[0].learner->adam.learning_rate, halfway), 0.5) << budget;
  }
}

TEST(Configs, AKeyThatIsSetIsNotOutrankedByTheFile) {
  const Config file = Config::parse("{env: {name: cartpole}, num_envs: 10, seeds: [1, 2], train: {iterations: 3}}");
  const engine::Settings run = engine::read_settings(Config(file).set("seed", 7).set("train.env_steps", 3200));
  EXPECT_EQ(run.seed, 7);
  EXPECT_TRUE(run.seeds.empty());
  EXPECT_EQ(run.iterations(), 10);
  EXPECT_EQ(engine::read_settings(Config(file).set("train.iterations", 4).set("train.env_steps", 3200)).iterations(),
            4);
}

TEST(Configs, AValueThatYamlWouldSwallowIsRefused) {
  for (const char* value : {"!x", "! x", "!x y", "!x [y]", "&x", "&x y", "|", ">", "---", "%x", "x #y"})
    EXPECT_THAT([&] { Config().set("policies.agent.load", value); }, refuses("cannot set")) << value;
}

TEST(Configs, EveryShippedOneResolvesToItself) {
  for (const auto& file : std::filesystem::recursive_directory_iterator(source_file("configs"))) {
    if (file.is_directory()) continue;
    const std::string resolved = Config::load(file).resolved();
    EXPECT_EQ(Config::parse(resolved).resolved(), resolved);
  }
}

std::string layers_of(const Config& config, int net) {
  const kernels::NetworkShape shape(engine::read_settings(config).policies[0].architecture);
  std::string text;
  for (const kernels::LayerShape& layer : shape.nets[net].layers) {
    if (!kernels::activation_named(layer.spec.kind)) text += layer.spec.kind + std::to_string(layer.outputs) + " ";
    if (layer.activation != kernels::Activation::kLinear)
      text += kernels::kActivationNames[static_cast<int>(layer.activation)] + std::string(" ");
  }
  return text;
}

TEST(LayerLists, AnActivationFollowsEachDenseLayerUnlessTheListNamesOne) {
  const Config config = Config::parse(
      "{env: {name: cartpole}, policies: {agent: {activation: elu, critic_network: [{gru: 8}, {dense: {size: 3}}, "
      "linear],"
      " network: [{dense: 5}, layer_norm, {dense: 6}, RELU, {dense: 7}, {gru: 8}]}}}");
  for (const Config& each : {config, Config::parse(config.resolved())}) {
    EXPECT_EQ(layers_of(each, kernels::kActor), "dense5 layer_norm5 elu dense6 relu dense7 elu gru8 ");
    EXPECT_EQ(layers_of(each, kernels::kCritic), "gru8 dense3 ");
  }
}

TEST(LayerLists, SharedLayersCountOnceTowardsTheLimit) {
  const Config config = Config::parse("{env: {name: cartpole}, policies: {agent: {hidden: [12000, 12000]}}}");
  EXPECT_THAT([&] { config.resolved(); }, refuses("hidden gives a network with more than 268435456 parameters"));
  EXPECT_NO_THROW(Config(config).set("policies.agent.shared_layers", true).resolved());
}

TEST(LayerLists, AFaultInTheCriticsIsBlamedOnTheirKey) {
  const Config config = Config::parse(
      "{env: {name: cartpole}, policies: {agent: {hidden: [8], critic_network: [{dense: 16384}, {dense: 16384}]}}}");
  EXPECT_THAT([&] { config.resolved(); }, refuses("critic_network gives a network with more than"));
}

TEST(LayerLists, AnOverrideInOneFormReplacesAFilesOther) {
  const Config brief = Config::parse("{env: {name: cartpole}, policies: {agent: {hidden: [9], gru_size: 8}}}");
  const Config listed = Config::parse("{env: {name: cartpole}, policies: {agent: {network: [{dense: 9}, {gru: 8}]}}}");
  EXPECT_EQ(listed.resolved(), brief.resolved());
  EXPECT_EQ(layers_of(Config(brief).set("policies.agent.network", "[layer_norm]"), kernels::kCritic), "layer_norm4 ");
  EXPECT_EQ(layers_of(Config(listed).set("policies.agent.hidden", "[3]"), kernels::kCritic), "dense3 tanh ");
}

}  // namespace
}  // namespace shoal::test
