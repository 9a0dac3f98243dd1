// Leagues, tournaments and ratings, in games whose players always make the same choice.
#include "engine/algorithms/weights_file.h"
#include "engine/base/folder.h"
#include "engine/settings/settings.h"
#include "engine/train/ratings.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

/// Saves weights for the config's only policy, which make that choice whatever they observe.
std::string save_always(const Config& config, int choice, const std::filesystem::path& file) {
  engine::PolicyWeights weights = engine::read_settings(config).policies.front().starting_weights(0, 0);
  const kernels::NetworkShape shape(weights.architecture);
  weights.parameters[shape.nets[kernels::kActor].head.biases + choice] = 30;
  engine::replace_file(file, engine::serialize_weights({{"agent", weights}}));
  return file;
}

class Leagues : public OnDevice {
 protected:
  /// Both agents get the row's choice times 2 plus the column's. The learner always chooses 0, and does not change.
  Config game(const std::string& network = "hidden: []") const {
    Config config = configure(
        "num_envs: 200\ntrain: {rollout_steps: 6}\nenv: {name: matrix_game, payoffs: [[0, 1], [2, 3]]}\n"
        "policies: {agent: {epochs: 1, minibatches: 1, learning_rate: 0, " +
        network + "}}");
    save_always(config, 0, folder_ / "zero");
    save_always(config, 1, folder_ / "one");
    return config.set("policies.agent.load", folder_ / "zero");
  }
  std::string both() const { return "[" + (folder_ / "zero").string() + ", " + (folder_ / "one").string() + "]"; }

  TemporaryFolder folder_;
};

TEST_P(Leagues, SeatsAlternateAndOnlyTheLearnersSamplesCount) {
  for (const char* network : {"hidden: [8, 8]", "network: [{dense: 8}, layer_norm]", "hidden: [], gru_size: 8"}) {
    Trainer trainer(
        game(network).set("num_envs", 1).set("train.rollout_steps", 1).set("league.opponents", folder_ / "one"));
    std::vector<double> returns;
    for (int iteration = 0; iteration < 4; ++iteration) {
      const PolicyMetrics agent = trainer.iterate().policies[0];
      EXPECT_EQ(agent.update->samples, 1);
      EXPECT_EQ(agent.episodes, 1);
      returns.push_back(*agent.return_mean);
    }
    EXPECT_THAT(returns, ElementsAre(1, 2, 1, 2)) << network;
  }
}

TEST_P(Leagues, OpponentsAreDrawnUniformlyOrByTheLossesToThem) {
  // Beside `one` the return is 1.5. Priorities give it a weight of 0.1, and `zero` one of 1.1.
  for (const auto& [sampling, share] : {std::pair{"uniform", 0.5}, {"prioritized", 0.1 / 1.2}}) {
    Trainer trainer(game().set("league.opponents", both()).set("league.sampling", sampling));
    trainer.iterate();
    EXPECT_NEAR(*trainer.iterate().policies[0].return_mean, 1.5 * share, 0.08) << sampling;
  }
}

TEST_P(Leagues, InSelfPlayBothSidesLearn) {
  Trainer trainer(game().set("league.opponents", folder_ / "one").set("league.self_play", 0.25));
  const PolicyMetrics agent = trainer.iterate().policies[0];
  EXPECT_EQ(agent.episodes, 1200);
  EXPECT_NEAR(static_cast<double>(agent.update->samples) / 1200, 1.25, 0.05);
  EXPECT_NEAR(*agent.return_mean, 0.75 * 1.5, 0.08);
}

TEST_P(Leagues, SnapshotsStayAsTheyWereUntilTheyLeaveThePool) {
  // The learner soon chooses 1. Its first snapshot chooses at random, for a return of 1.5 + 0.75 beside it.
  for (const auto& [sampling, later] : {std::pair{"latest", 3.0}, {"uniform", (3 + 2.25) / 2}}) {
    Trainer trainer(game()
                        .set("policies.agent.load", "null")
                        .set("policies.agent.learning_rate", 1)
                        .set("league", "{snapshots: 2, snapshot_every: 6}")
                        .set("league.sampling", sampling));
    std::vector<double> returns;
    for (int iteration = 0; iteration < 19; ++iteration) returns.push_back(*trainer.iterate().policies[0].return_mean);
    EXPECT_THAT((std::vector{returns[5], returns[6], returns[12], returns[18]}),
                Pointwise(DoubleNear(0.1), {2.25, later, 3.0, 3.0}))
        << sampling;
  }
}

TEST_P(Leagues, TwoPoliciesEachLearnInHalfOfTheEpisodes) {
  Trainer trainer(
      configure("num_envs: 6\ntrain: {rollout_steps: 10}\nenv: {name: test_clock}\nleague: {snapshots: 1}"));
  const Metrics metrics = trainer.iterate();
  EXPECT_EQ(metrics.policies[0].update->samples, 6 * 10 * 2 / 2);
  EXPECT_EQ(metrics.policies[1].update->samples, 6 * 10 / 2);
  EXPECT_EQ(metrics.policies[0].return_mean, 5);  // so no walker has made a choice that its mask forbids
  EXPECT_EQ(metrics.policies[1].episodes, 6);
}

TEST_P(Leagues, ATournamentPlaysBothSeats) {
  // In Kuhn's poker, a player who always passes folds to every bet, and two who choose alike come to a showdown.
  const Config kuhn = configure("env: {name: kuhn_poker}");
  const std::vector<std::string> players{save_always(kuhn, 0, folder_ / "pass"), save_always(kuhn, 1, folder_ / "bet"),
                                         "random"};
  const Tournament result = tournament(players, {{4000}, [&](const Config&) { return kuhn; }});
  // Against random play, bets make the other fold half of the time, and passes meet a bet half of the time.
  const std::vector<std::vector<double>> expected{{0, -1, -0.5}, {1, 0, (0.5 + 0.25) / 2}, {0.5, -(0.5 + 0.25) / 2, 0}};
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column)
      EXPECT_NEAR(result.returns[row][column], expected[row][column], 4 * result.errors[row][column] + 1e-9)
          << row << column;
  }
  EXPECT_LT(result.errors[1][2], 0.03);
  EXPECT_GT(result.ratings[1], result.ratings[2]);
  EXPECT_GT(result.ratings[2], result.ratings[0]);
}

TEST_P(Leagues, AMagnetThatStandsStillHoldsThePolicyAtItsSoftOptimum) {
  // Each agent's second choice adds 1 to the return. Against a uniform magnet, the best policy makes it with odds of
  // exp(1 / weight). A magnet that follows lets it go all the way.
  for (const auto& [rate, chance] : {std::pair{0.0, 1 / (1 + std::exp(-1.0))}, {0.5, 1.0}}) {
    Trainer trainer(
        configure("num_envs: 256\ntrain: {rollout_steps: 2}\nenv: {name: matrix_game, payoffs: [[0, 1], [1, 2]]}\n"
                  "policies: {agent: {hidden: [], epochs: 1, minibatches: 1, learning_rate: 0.05, "
                  "entropy_weight: 0, magnet_weight: 1}}")
            .set("policies.agent.magnet_rate", rate));
    double mean = 0;
    for (int iteration = 0; iteration < 50; ++iteration) {
      const double latest = *trainer.iterate().policies[0].return_mean;
      mean += iteration >= 40 ? latest / 10 : 0;
    }
    EXPECT_NEAR(mean, 2 * chance, 0.06) << rate;
  }
}

SHOAL_TEST_ON(Leagues, "cpu", "cuda");

TEST(Ratings, AreThoseThatTheGamesFollowFrom) {
  const std::vector<double> truth{-350, 20, 330};
  std::vector games(3, std::vector<engine::Tally>(3));
  for (int player = 0; player < 3; ++player) {
    for (int other = 0; other < 3; ++other) {
      const double score = 1 / (1 + std::pow(10, (truth[other] - truth[player]) / 400)), count = 1e7,
                   decided = 0.99 * count;
      games[player][other] = {.games = count,
                              .decided = decided,
                              .returns = 0,
                              .margin = 2 * count * (2 * score - 1),
                              .stakes = 2 * decided};
    }
  }
  EXPECT_THAT(engine::bradley_terry(games), Pointwise(DoubleNear(0.01), truth));
  EXPECT_NEAR(engine::rating_against(games[2], truth), 330, 0.01);

  engine::Tally unbeaten{};
  for (int game = 0; game < 99; ++game) unbeaten.add(1, 2);
  EXPECT_NEAR(engine::rating_against({&unbeaten, 1}, std::vector{100.0}), 100 + 400 * std::log10(99.5 / 0.5), 1e-6);
}

TEST(ALeague, IsRefusedWhereItCannotBePlayed) {
  const auto reading = [](const std::string& yaml) { return [=] { Config::parse(yaml).resolved(); }; };
  const std::string league = "\nleague: {snapshots: 2}";
  EXPECT_THAT(reading("env: {name: cartpole}" + league), refuses("league.snapshots", "2 to 16 agents"));
  EXPECT_THAT(reading("env: {name: mpe_tag}\npolicies: {agent: {mode: random}}" + league),
              refuses("only one side learns"));
  EXPECT_THAT(reading("env: {name: matrix_game}\npolicies: {agent: {algorithm: vdn}}" + league), refuses("choose ppo"));
  EXPECT_THAT(reading("env: {name: kuhn_poker}\nleague: {opponents: [/no/such/run]}"),
              refuses("league.opponents", "/no/such/run"));
}

}  // namespace
}  // namespace shoal::test
