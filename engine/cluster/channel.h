#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "engine/placement/launch.h"

namespace shoal::engine {

/// Carries posts from rank 0 to every other rank, and from each of those to rank 0. A post replaces its rank's earlier
/// posts, which may never be seen. Nothing waits for another rank, so a rank that has died holds nobody up.
class Channel {
 public:
  /// The latest post of each rank that has been heard from. An empty post means that the rank has closed its channel.
  using Posts = std::map<int, std::string>;

  virtual ~Channel() = default;

  /// Offers `own` and collects the others' posts. It may take several calls for a post to get through.
  virtual Posts trade(const std::string& own) = 0;
  /// Whether a background thread may use the channel while the program's other threads run.
  virtual bool allows_background_use() const { return true; }
  /// Completes "rank 1 did not arrive ...".
  virtual std::string where() const = 0;
};

/// An entry for each rank that `own` trades posts with.
template <class Peer>
std::map<int, Peer> peers_of(int own, int world_size) {
  std::map<int, Peer> peers;
  for (int rank = 0; rank < world_size; ++rank) {
    if ((rank == 0) != (own == 0)) peers[rank] = {};
  }
  return peers;
}

/// Posts are hidden files in a folder that all ranks see. They are removed again, as is the folder if it was made for
/// them alone. `meeting` tells apart the channels that one launch opens.
std::unique_ptr<Channel> open_folder_channel(const std::filesystem::path& folder, const Launch& launch, int meeting);

}  // namespace shoal::engine
