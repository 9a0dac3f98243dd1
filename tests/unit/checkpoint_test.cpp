#include "run/checkpoint_file.h"
#include "run/crc32c.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using IfTaken = RunOptions::IfTaken;

TEST(Crc32c, GivesThePublishedValuesInAnyPieces) {
  EXPECT_EQ(run::crc32c("123456789"), 0xe3069283);
  EXPECT_EQ(run::crc32c("56789", run::crc32c("1234")), 0xe3069283);
  EXPECT_EQ(run::crc32c(std::string(32, '\0')), 0x8a9136aa);  // RFC 3720, B.4
  EXPECT_EQ(run::crc32c(std::string(32, '\xff')), 0x62a8ab43);
}

class Checkpoint : public testing::Test {
 protected:
  shoal::Run train_for(int iterations, RunOptions options = {}) const {
    options.folder = scratch_ / "run";
    options.if_taken = IfTaken::kResume;
    Config config = Config::parse("{env: {name: cartpole}, num_envs: 2, device: cpu, threads: 1}");
    return train(config.set("policies.agent.hidden", "[2]").set("train.iterations", iterations), options).front();
  }

  std::filesystem::path first_file() const { return scratch_ / "run/checkpoints/0000000001.safetensors"; }

 private:
  TemporaryFolder scratch_;
};

TEST_F(Checkpoint, AStopFlagEndsARunThatThenGoesOn) {
  std::atomic<bool> stop = false;
  RunOptions options{.folder = {}, .stop = &stop};
  options.on_iteration = [&](const shoal::Run& run, const Trainer&) {
    stop = run.metrics.iteration == 2;
    return true;
  };
  const shoal::Run stopped = train_for(5, options);
  EXPECT_EQ(stopped.metrics.iteration, 2);
  EXPECT_FALSE(stopped.finished);
  const shoal::Run resumed = train_for(5);
  EXPECT_EQ(resumed.resumed_from_iteration, 2);
  EXPECT_TRUE(resumed.finished);
}

TEST_F(Checkpoint, AChangeOfAnyBitIsFound) {
  train_for(1);
  const std::string intact = read_bytes(first_file());
  Dice dice(3);
  for (int trial = 0; trial < 200; ++trial) {
    std::string altered = intact;
    char& byte = altered[dice.below(static_cast<int>(intact.size()))];
    byte = static_cast<char>(byte ^ 1 << dice.below(8));
    run::OutputFile(first_file()).write(altered);
    EXPECT_THROW(run::CheckpointFile(first_file()).verify(), run::DamagedCheckpoint);
  }
}

TEST_F(Checkpoint, OneOfALaterFormatIsRefusedAndLeftAlone) {
  train_for(1);
  std::string later = read_bytes(first_file());
  later.replace(later.find(R"("version":"2")"), 13, R"("version":"3")").resize(later.size() - 4);
  later += run::bytes_of(run::crc32c(later));
  run::replace_file(first_file(), later);
  EXPECT_THAT([&] { train_for(2); }, refuses("format version '3'", "upgrade"));
  EXPECT_EQ(read_bytes(first_file()), later);
}

}  // namespace
}  // namespace shoal::test
