// The files are named after the job, but jobs can share a name, and a killed job leaves its files behind. So each rank
// draws a random token, and believes only a file that echoes it.
#include <fmt/format.h>

#include <optional>
#include <random>
#include <regex>

#include "engine/base/files.h"
#include "engine/base/hash.h"
#include "engine/base/host.h"
#include "engine/base/json.h"
#include "engine/cluster/channel.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxFileBytes = 256 << 20;
constexpr std::chrono::hours kAbandonedAfter{1};  // a rank writes its file every second, but clocks differ

struct Envelope {
  std::string token;
  std::vector<std::string> echoes;  // the tokens that its rank has seen
  bool folder_is_new = false;
  std::string post;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Envelope, token, echoes, folder_is_new, post)
};

class FolderChannel final : public Channel {
 public:
  FolderChannel(const fs::path& folder, const Launch& launch, int meeting)
      : rank_(launch.rank),
        // Two workstations that share a home folder may give their jobs the same name.
        key_(mix(hash_bytes(launch.job + (launch.on_one_machine ? host_name() : "")), meeting)),
        folder_is_new_(create_folder(folder)),
        path_(folder),
        folder_(folder),
        peers_(peers_of<Peer>(launch.rank, launch.world_size)) {
    std::random_device random;
    token_ = fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
    if (rank_ == 0) remove_abandoned_files();
    write("");  // fails now where the folder is read-only
  }
  FolderChannel(const FolderChannel&) = delete;
  FolderChannel& operator=(const FolderChannel&) = delete;

  ~FolderChannel() override {
    folder_.try_remove(name_of(rank_));
    if (folder_is_new_) folder_.remove_if_empty();
  }

  Posts trade(const std::string& own) override {
    Posts posts;
    const fs::path folder = folder_.path();
    const fs::directory_iterator refreshed(folder);  // opening the folder makes NFS forget what it knew of the files
    for (auto& [rank, peer] : peers_) {
      const fs::path file = folder / name_of(rank);
      const std::optional<Envelope> envelope = read(file);
      if (!envelope && !peer.token.empty() && !fs::exists(file)) posts[rank] = "";
      if (!envelope || (peer.is_proven && envelope->token != peer.token)) continue;
      peer.token = envelope->token;
      folder_is_new_ = folder_is_new_ || envelope->folder_is_new;
      if (std::ranges::count(envelope->echoes, token_) == 0) continue;
      peer.is_proven = true;
      if (!envelope->post.empty()) posts[rank] = envelope->post;
    }
    write(own);
    return posts;
  }

  std::string where() const override { return fmt::format("in {}, which every rank must see,", path_.string()); }

 private:
  struct Peer {
    std::string token;
    bool is_proven = false;
  };

  std::string name_of(int rank) const { return fmt::format(".shoal-{:016x}-{}", key_, rank); }

  static std::optional<Envelope> read(const fs::path& file) {
    try {
      return parse_json(read_file(file, kMaxFileBytes)).get<Envelope>();
    } catch (const std::exception&) {
      return std::nullopt;
    }
  }

  /// It does not wait for the disk, which a checkpoint may keep busy for minutes.
  void write(const std::string& post) {
    Envelope envelope{.token = token_, .echoes = {}, .folder_is_new = folder_is_new_, .post = post};
    for (const auto& [rank, peer] : peers_) envelope.echoes.push_back(peer.token);
    std::string text = nlohmann::json(envelope).dump();
    if (text == written_) return;
    folder_.publish(name_of(rank_), [&](OutputFile& file) { file.write(text); });
    written_ = std::move(text);
  }

  void remove_abandoned_files() const {
    const std::regex ours(R"(\.shoal-[0-9a-f]{16}-\d+(\.partial)?)");
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(path_, ignored)) {
      if (!std::regex_match(entry.path().filename().string(), ours)) continue;
      const fs::file_time_type written = entry.last_write_time(ignored);
      if (!ignored && written < fs::file_time_type::clock::now() - kAbandonedAfter) fs::remove(entry, ignored);
    }
  }

  int rank_;
  std::uint64_t key_;
  bool folder_is_new_;  // a rank created the folder, so the last rank to leave removes it if it is empty
  fs::path path_;
  Folder folder_;
  std::map<int, Peer> peers_;  // by rank
  std::string token_;
  std::string written_;
};

}  // namespace

std::unique_ptr<Channel> open_folder_channel(const fs::path& folder, const Launch& launch, int meeting) {
  return std::make_unique<FolderChannel>(folder, launch, meeting);
}

}  // namespace shoal::engine
