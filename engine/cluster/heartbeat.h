#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/cluster/channel.h"
#include "engine/cluster/waiting.h"

namespace shoal::engine {

/// Keeps the ranks in touch from a thread of its own, so that they can wait for a slow rank for as long as it lives.
/// Rank 0 watches the others and tells them what it finds, and they watch rank 0. The job has failed once
///   - a rank says so,
///   - a rank has been silent for the timeout, as a dead or a stopped one is, or
///   - every rank has been waiting for the timeout, and none has made a step: a collective hangs.
///
/// Any thread may call its methods, but only one thread at a time may call `exchange`.
class Heartbeat {
 public:
  /// How long a failed rank stays alive, to notify ranks that have not arrived yet.
  static constexpr Seconds kNoticePeriod{10};

  /// A lone process has no channel, and watches only its own GPUs.
  Heartbeat(std::unique_ptr<Channel> channel, const Launch& launch, Seconds timeout);
  ~Heartbeat();

  /// Every rank's text, by rank. All ranks must call it.
  std::vector<std::string> exchange(const std::string& text);
  /// Polls `is_done`, which depends on other ranks. Throws once the job has failed.
  void wait_until(const std::function<bool()>& is_done);
  /// Why the job has failed, or null.
  std::exception_ptr failure();
  /// Tells the other ranks of this rank's error, unless the job has failed already. Returns once they know.
  void fail(const std::exception& error);

  /// From now on, setting `flag` on this rank makes `is_stopping` true on every rank. `flag` may be null.
  void relay_stop(const std::atomic<bool>* flag);
  bool is_stopping();
  /// Call it on every rank, right after an exchange. The ranks from `size` on may then leave, and the others go on.
  void shrink(int size);

 private:
  /// What a rank tells of itself.
  struct Post {
    std::uint64_t beat = 0;
    bool waiting = false;
    std::uint64_t progress = 0;
    bool stopping = false;
    std::string failure;
    bool is_mistake = false;
    int round = 0;                   // of the latest exchange that a rank has begun, or that rank 0 has answered
    std::vector<std::string> texts;  // the rank's own text, or from rank 0 all texts; dropped once received
  };

  struct Peer {
    std::string text;  // of its latest post; empty until it has arrived
    Post post;
    bool has_left = false;
    Seconds silence{0};
  };

  void beat();
  void tick_if_due();
  void tick();
  void hear(const Channel::Posts& posts);
  void judge(Seconds elapsed);
  std::string describe_silence(int rank, const Peer& peer) const;
  void adopt_failure(const std::string& message, bool is_mistake = false);
  bool all_peers(const std::function<bool(const Peer&)>& holds);
  void change(const std::function<void()>& edit);

  std::unique_ptr<Channel> channel_;
  Launch launch_;
  Seconds timeout_;
  Seconds beat_period_;

  std::mutex ticking_;  // guards the channel, and the times of the latest tick and beat
  std::chrono::steady_clock::time_point ticked_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point beaten_;

  std::mutex mutex_;  // guards the rest, and is never held while the channel is in use
  std::condition_variable changed_;
  Post own_;
  std::map<int, Peer> peers_;  // by rank
  std::exception_ptr failure_;
  std::string channel_error_;
  const std::atomic<bool>* stop_ = nullptr;
  std::uint64_t progress_ = 0;  // of the whole job
  Seconds stalled_{0};
  bool is_urgent_ = false;  // a caller is waiting for the other ranks' posts
  bool has_news_ = false;
  bool closing_ = false;
  std::thread thread_;  // absent if the channel forbids background use; callers then tick as they poll
};

}  // namespace shoal::engine
