#include <numeric>

#include "engine/algorithms/weights_file.h"
#include "engine/base/files.h"
#include "support/problem.h"

namespace shoal::test {
namespace {

class WeightsFiles : public testing::Test {
 protected:
  WeightsFiles() {
    weights_.moments[1] = {12, -0.5, 3};
    engine::replace_file(file_, engine::serialize_weights({{"agent", weights_}}));
  }

  engine::PolicyWeights weights_ = engine::initial_weights({3, {2, 3}, layers({5}), kernels::Activation::kRelu}, 1, 0);
  TemporaryFolder folder_;
  std::filesystem::path file_ = folder_ / "policy.safetensors";
};

TEST_F(WeightsFiles, KeepEverything) {
  const engine::PolicyWeights loaded = engine::load_weights(file_.parent_path()).at("agent");
  EXPECT_EQ(loaded.architecture, weights_.architecture);
  EXPECT_EQ(loaded.parameters, weights_.parameters);
  EXPECT_EQ(loaded.moments[1].mean, -0.5);
  EXPECT_EQ(loaded.moments[1].variance, 3);
}

TEST_F(WeightsFiles, KeepListsOfLayersInVersion2) {
  const engine::PolicyWeights listed = engine::initial_weights(
      {3, {2}, {{"gru", {8}}, {"dense", {5}}, {"layer_norm"}, {"elu"}}, kernels::Activation::kGelu, layers({4})}, 1, 0);
  engine::replace_file(file_, engine::serialize_weights({{"agent", listed}}));
  EXPECT_THAT(read_bytes(file_), testing::HasSubstr(R"("version":"2")"));
  const engine::PolicyWeights loaded = engine::load_weights(file_).at("agent");
  EXPECT_EQ(loaded.architecture, listed.architecture);
  EXPECT_EQ(loaded.parameters, listed.parameters);
}

TEST_F(WeightsFiles, LoadWithoutTheFieldsThatHaveTheirDefaults) {
  std::string bytes = read_bytes(file_);
  for (const std::string field :
       {R"(\"gru_size\":0,)", R"(\"agent_ids\":0,)", R"(\"q_critics\":0,)", R"(\"normalize_values\":false,)"})
    bytes.replace(bytes.find(field), field.size(), std::string(field.size(), ' '));
  engine::replace_file(file_, bytes);
  EXPECT_EQ(engine::load_weights(file_).at("agent").architecture, weights_.architecture);
}

TEST_F(WeightsFiles, AreRefusedWhenCutShort) {
  const std::string bytes = read_bytes(file_);
  for (std::size_t length = 0; length < bytes.size(); length += 29) {
    engine::OutputFile(file_).write(bytes.substr(0, length));
    EXPECT_THAT([&] { engine::load_weights(file_); }, refuses("cut short"));
  }
}

TEST_F(WeightsFiles, LoadOrAreRefusedWhateverByteIsDamaged) {
  const std::string bytes = read_bytes(file_);
  Dice dice(1);
  int refused = 0;
  for (std::size_t position = 0; position < bytes.size(); ++position) {
    std::string damaged = bytes;
    damaged[position] = "09-e.\"[}\xff"[dice.below(9)];
    engine::OutputFile(file_).write(damaged);
    try {
      engine::load_weights(file_);
    } catch (const ConfigError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, bytes.size() / 2);
}

TEST_F(WeightsFiles, OfALaterVersionAskForAnUpgrade) {
  std::string bytes = read_bytes(file_);
  bytes.replace(bytes.find(R"("version":"1")"), 13, R"("version":"9")");
  engine::replace_file(file_, bytes);
  EXPECT_THAT([&] { engine::load_weights(file_); }, refuses("version '9'", "upgrade"));
}

TEST_F(WeightsFiles, OfAnotherKindAreRefusedUnread) {
  engine::replace_file(file_, "PK\3\4");
  std::filesystem::resize_file(file_, std::uintmax_t{5} << 30);  // over the limit, which reading it would report
  EXPECT_THAT([&] { engine::load_weights(file_); }, refuses("not a safetensors file", "PyTorch"));
  EXPECT_THAT([] { engine::load_weights("/dev/zero"); }, refuses("a device or a pipe"));
}

TEST_F(WeightsFiles, WithAShapeThatIsNoCountAreRefused) {
  std::string bytes = read_bytes(file_);
  bytes.replace(bytes.find("[5,3]"), 5, "[1.5]");
  engine::replace_file(file_, bytes);
  EXPECT_THAT([&] { engine::load_weights(file_); }, refuses("shape of its tensor", "damaged"));
}

TEST_F(WeightsFiles, MustFitTheAgents) {
  const Config config = Config::parse("env: {name: mpe_spread}").set("policies.agent.load", file_.string());
  EXPECT_THAT([&] { config.resolved(); }, refuses("3 observed values", "these agents have 18"));
}

TEST(InitialWeights, AreOrthogonal) {
  const engine::PolicyWeights weights = engine::initial_weights({30, {2}, layers({20})}, 1, 0);
  const kernels::Linear layer = kernels::NetworkShape(weights.architecture).nets[kernels::kCritic].layers[0].linears[0];
  const auto row = [&](int index) { return &weights.parameters[layer.weights + index * layer.stride()]; };
  for (int a = 0; a < layer.outputs; ++a) {
    for (int b = 0; b <= a; ++b)
      EXPECT_NEAR(std::inner_product(row(a), row(a) + 30, row(b), 0.0), a == b ? 2 : 0, 1e-5);
  }
}

}  // namespace
}  // namespace shoal::test
