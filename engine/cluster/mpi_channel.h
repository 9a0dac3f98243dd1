// Only mpi_module.cpp may include this, since a build may have no MPI.
#pragma once

#include <fmt/format.h>
#include <mpi.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <vector>

#include "engine/cluster/channel.h"

namespace shoal::engine {

inline void check_mpi(int status, const char* action) {
  if (status == MPI_SUCCESS) return;
  std::string text(MPI_MAX_ERROR_STRING, '\0');
  int length = 0;
  text.resize(MPI_Error_string(status, text.data(), &length) == MPI_SUCCESS ? length : 0);
  throw std::runtime_error(fmt::format("MPI failed to {}: {}", action, text));
}

inline bool is_complete(MPI_Request& request) {
  int done = 0;
  check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "reach another rank");
  return done != 0;
}

/// A transfer cannot be cancelled, so an abandoned transfer's memory is never freed.
inline void abandon(std::shared_ptr<void> memory) {
  static std::mutex mutex;
  static auto& abandoned = *new std::vector<std::shared_ptr<void>>;
  const std::scoped_lock lock(mutex);
  abandoned.push_back(std::move(memory));
}

/// What the channels of a process share. Its communicator is never freed, since a post may be left unread on it.
struct MpiSwitchboard {
  /// Afterwards no channel starts an MPI call, though a channel may still be stuck in one.
  void close() {
    is_closed = true;
    if (mutex.try_lock_for(std::chrono::seconds(1))) mutex.unlock();
  }

  MPI_Comm communicator = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
  bool allows_threads = false;
  std::timed_mutex mutex;
  std::atomic<bool> is_closed = false;
  std::atomic<int> channels = 0;  // how many have been opened
};

/// Posts are point-to-point messages, with a tag for each channel.
class MpiChannel final : public Channel {
 public:
  explicit MpiChannel(MpiSwitchboard& board)
      : board_(board),
        tag_(board.channels++ % kTags),
        links_(std::make_shared<std::map<int, Link>>(peers_of<Link>(board.rank, board.size))) {}
  MpiChannel(const MpiChannel&) = delete;
  MpiChannel& operator=(const MpiChannel&) = delete;

  ~MpiChannel() override {
    const std::scoped_lock lock(board_.mutex);
    bool is_busy = false;
    for (auto& [rank, link] : *links_) {
      is_busy = is_busy || link.sending != MPI_REQUEST_NULL || link.receiving != MPI_REQUEST_NULL;
      if (board_.is_closed || link.has_left) continue;
      // A rank that misses this farewell finds us silent, so a failure needs no handling.
      MPI_Request farewell = MPI_REQUEST_NULL;
      if (MPI_Isend(nullptr, 0, MPI_CHAR, rank, tag_, board_.communicator, &farewell) == MPI_SUCCESS)
        static_cast<void>(MPI_Request_free(&farewell));
    }
    if (is_busy) abandon(links_);
  }

  Posts trade(const std::string& own) override {
    const std::scoped_lock lock(board_.mutex);
    Posts posts;
    if (board_.is_closed) return posts;
    for (auto& [rank, link] : *links_) {
      send(own, rank, link);
      receive(rank, link, posts);
    }
    return posts;
  }

  bool allows_background_use() const override { return board_.allows_threads; }
  std::string where() const override { return "over MPI"; }

 private:
  static constexpr int kTags = 32768;  // the number of tags that every MPI supports

  struct Link {
    std::string outgoing, incoming;
    MPI_Request sending = MPI_REQUEST_NULL;
    MPI_Request receiving = MPI_REQUEST_NULL;
    bool has_left = false;
  };

  void send(const std::string& own, int rank, Link& link) const {
    if (!is_complete(link.sending) || link.outgoing == own || link.has_left) return;
    link.outgoing = own;
    check_mpi(MPI_Isend(link.outgoing.data(), static_cast<int>(own.size()), MPI_CHAR, rank, tag_, board_.communicator,
                        &link.sending),
              "send a message");
    is_complete(link.sending);  // a short message completes at once, and then holds no memory
  }

  /// Even a message that has been announced is received without blocking, since its sender may stop halfway.
  void receive(int rank, Link& link, Posts& posts) const {
    for (bool is_receiving = link.receiving != MPI_REQUEST_NULL; is_complete(link.receiving); is_receiving = true) {
      if (is_receiving) {
        link.has_left = link.incoming.empty();
        if (link.has_left && posts.contains(rank)) break;  // deliver the rank's last post first
        posts[rank] = link.incoming;
      }
      int found = 0;
      MPI_Message message = MPI_MESSAGE_NULL;
      MPI_Status status{};
      check_mpi(MPI_Improbe(rank, tag_, board_.communicator, &found, &message, &status), "look for a message");
      if (found == 0) break;
      int bytes = 0;
      check_mpi(MPI_Get_count(&status, MPI_CHAR, &bytes), "measure a message");
      link.incoming.resize(bytes);
      check_mpi(MPI_Imrecv(link.incoming.data(), bytes, MPI_CHAR, &message, &link.receiving), "receive a message");
    }
    if (link.has_left) posts.try_emplace(rank);
  }

  MpiSwitchboard& board_;
  int tag_;
  std::shared_ptr<std::map<int, Link>> links_;  // by rank
};

}  // namespace shoal::engine
