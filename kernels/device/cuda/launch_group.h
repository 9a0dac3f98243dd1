#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>

#include "kernels/device/cuda/script.h"

namespace shoal::kernels::cuda {

class CudaQueue;

/// Threads that each train a run on the same GPU, and replay their iterations in step. Those whose scripts can be
/// merged are one graph.
class LaunchGroup {
 public:
  explicit LaunchGroup(int threads) : threads_(threads) {}

  /// Waits for all the threads, and then queues the script as if on `queue`.
  void replay(CudaQueue& queue, const std::shared_ptr<const Script>& script);

  /// Each thread calls this once it has nothing more to replay.
  void leave() {
    const std::scoped_lock lock(mutex_);
    --threads_;
    changed_.notify_all();
  }

 private:
  struct Member {
    bool operator==(const Member&) const = default;

    CudaQueue* queue;
    std::shared_ptr<const Script> script;
  };
  struct Round {
    std::vector<Member> members;
    bool is_over = false;
    std::exception_ptr error;
  };
  struct Graph {
    std::vector<CudaQueue*> queues;  // it runs on the first
    std::function<void()> launch;
  };

  void build_graphs(const std::vector<Member>& members);
  void launch(std::vector<Member> members);

  std::mutex mutex_;
  std::condition_variable changed_;
  int threads_;
  std::shared_ptr<Round> round_ = std::make_shared<Round>();
  std::vector<Member> built_for_;
  std::vector<Graph> graphs_;
};

}  // namespace shoal::kernels::cuda
