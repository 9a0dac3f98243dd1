#include "distributed/folder_exchange.h"

#include <fmt/format.h>

#include <random>
#include <thread>

#include "devices/host.h"
#include "run/files.h"
#include "run/hash.h"
#include "run/json.h"

namespace shoal::distributed {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::size_t kMaxPostBytes = 256 << 20;

class Board {
 public:
  Board(fs::path folder, const devices::Launch& launch, Seconds timeout)
      : folder_(std::move(folder)),
        launch_(launch),
        deadline_(timeout),
        // Two workstations that share a home folder may give their jobs the same name.
        key_(run::hash_bytes(launch.job + (launch.on_one_machine ? devices::host_name() : ""))) {
    std::random_device random;
    token_ = fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
    run::create_folder(folder_);
  }
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;

  ~Board() {
    std::error_code ignored;
    fs::remove(file_of(launch_.rank), ignored);
  }

  std::vector<std::string> lead(const std::string& own) const {
    post({{"token", token_}});
    std::vector<std::string> texts{own};
    std::vector<std::string> tokens{token_};
    for (int rank = 1; rank < launch_.world_size; ++rank) {
      Json theirs;
      while ((theirs = read(rank))["leader"] != token_) wait_for(rank);
      texts.push_back(theirs["text"]);
      tokens.push_back(theirs["token"]);
    }
    post({{"token", token_}, {"texts", texts}, {"tokens", tokens}});
    for (int rank = 1; rank < launch_.world_size; ++rank) {
      while (!has_withdrawn(rank)) wait_for(rank);  // as it does once it has the answer
    }
    return texts;
  }

  std::vector<std::string> follow(const std::string& own) const {
    for (Json answered;; wait_for(0)) {
      Json leader = read(0);
      const Json& tokens = leader["tokens"];
      if (tokens.is_array() && std::count(tokens.begin(), tokens.end(), token_) > 0) return leader["texts"];
      if (leader["token"].is_null() || leader["token"] == answered || tokens.is_array()) continue;  // or it is over
      answered = leader["token"];
      post({{"token", token_}, {"leader", answered}, {"text", own}});
    }
  }

 private:
  fs::path file_of(int rank) const { return folder_ / fmt::format(".shoal-{:016x}-{}", key_, rank); }

  void post(const Json& message) const { run::replace_file(file_of(launch_.rank), message.dump()); }

  /// Empty where there is no whole post.
  Json read(int rank) const {
    try {
      // Opening the folder makes NFS forget that a file was missing.
      const fs::directory_iterator refreshed(folder_);
      Json message = run::parse_json(run::read_file(file_of(rank), kMaxPostBytes));
      return message.is_object() ? message : Json::object();
    } catch (const std::exception&) {
      return Json::object();
    }
  }

  bool has_withdrawn(int rank) const {
    std::error_code error;
    const Json leader = read(rank)["leader"];
    return leader.is_null() ? fs::status(file_of(rank), error).type() == fs::file_type::not_found : leader != token_;
  }

  void wait_for(int rank) const {
    if (!deadline_.has_passed()) return std::this_thread::sleep_for(std::chrono::milliseconds(20));
    throw std::runtime_error(
        deadline_.message(fmt::format(
            "rank {} of the {} that {} announced did not {} in {}, which every rank must see,", rank,
            launch_.world_size, launch_.name, rank == 0 ? "gather the others" : "arrive", folder_.string())) +
        "; to run alone, set distributed.transport=none");
  }

  fs::path folder_;
  const devices::Launch& launch_;
  Deadline deadline_;
  std::uint64_t key_;
  std::string token_;
};

}  // namespace

std::vector<std::string> exchange_through_folder(const fs::path& folder, const devices::Launch& launch,
                                                 const std::string& own, Seconds timeout) {
  const Board board(folder, launch, timeout);
  return launch.rank == 0 ? board.lead(own) : board.follow(own);
}

}  // namespace shoal::distributed
