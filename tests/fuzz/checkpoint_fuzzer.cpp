#include <unistd.h>

#include "engine/base/hash.h"
#include "engine/train/resumption.h"
#include "fuzzing.h"

namespace {

namespace fs = std::filesystem;

/// A run's folder whose one checkpoint is a link to the input.
struct Folder {
  explicit Folder(const fs::path& input) {
    fs::create_directories(path / shoal::engine::RunFolder::kCheckpoints);
    fs::create_symlink(input, path / shoal::engine::RunFolder::kCheckpoints / "0000000001.safetensors");
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path = fs::temp_directory_path() / ("shoal-fuzz-" + std::to_string(getpid()));
};

}  // namespace

/// The checksum is made right, or hardly any input would get past it. The seed is this config's first checkpoint.
void shoal::fuzz::read(const std::string& bytes) {
  const std::string body = bytes.substr(0, bytes.size() - std::min<std::size_t>(bytes.size(), 4));
  const fs::path input = as_file(body + engine::bytes_of(engine::crc32c(body)));
  static const Folder folder(input);
  static engine::Settings settings = engine::read_settings(Config::parse(
      "{env: {name: pendulum}, num_envs: 3, shards: 2, device: cpu, threads: 1, train: {rollout_steps: 2},"
      " policies: {agent: {algorithm: ddpg, hidden: [], replay_size: 12}}}"));
  static engine::Training training(settings, std::make_shared<engine::World>(settings.machine, folder.path),
                                   engine::Training::Checkpoints::kYes);
  try {
    engine::Resumption resumption(folder.path);
    resumption.adapt(settings, {});
    resumption.restore(training);
  } catch (const std::runtime_error& error) {
    if (std::string_view(error.what()).find("no intact checkpoint") == std::string_view::npos) throw;
  }
}
