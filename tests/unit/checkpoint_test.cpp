#include "engine/base/hash.h"
#include "engine/train/checkpoint_file.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using IfTaken = RunOptions::IfTaken;

TEST(Crc32c, GivesThePublishedValuesInAnyPieces) {
  EXPECT_EQ(engine::crc32c("123456789"), 0xe3069283);
  EXPECT_EQ(engine::crc32c("56789", engine::crc32c("1234")), 0xe3069283);
  EXPECT_EQ(engine::crc32c(std::string(32, '\0')), 0x8a9136aa);  // RFC 3720, B.4
  EXPECT_EQ(engine::crc32c(std::string(32, '\xff')), 0x62a8ab43);
}

TEST(Crc32c, CoversMoreBytesThanAnIntCounts) {
  constexpr std::size_t kPiece = 1 << 20, kSize = 2049 * kPiece;
  // Pages that are never written take no memory.
  const std::unique_ptr<char, void (*)(void*)> zeros(static_cast<char*>(std::calloc(kSize, 1)), std::free);
  std::uint32_t in_pieces = 0;
  for (std::size_t at = 0; at < kSize; at += kPiece) in_pieces = engine::crc32c({zeros.get(), kPiece}, in_pieces);
  EXPECT_EQ(engine::crc32c({zeros.get(), kSize}), in_pieces);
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
    engine::OutputFile(first_file()).write(altered);
    EXPECT_THROW(engine::CheckpointFile(first_file()).verify(), engine::DamagedCheckpoint);
  }
}

TEST_F(Checkpoint, OneOfALaterFormatIsRefusedAndLeftAlone) {
  train_for(1);
  std::string later = read_bytes(first_file());
  later.replace(later.find(R"("version":"2")"), 13, R"("version":"3")").resize(later.size() - 4);
  later += engine::bytes_of(engine::crc32c(later));
  engine::replace_file(first_file(), later);
  EXPECT_THAT([&] { train_for(2); }, refuses("format version '3'", "upgrade"));
  EXPECT_EQ(read_bytes(first_file()), later);
}

}  // namespace
}  // namespace shoal::test
