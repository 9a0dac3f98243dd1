#include "kernels/device/cuda/launch_group.h"

#include <algorithm>

#include "kernels/device/cuda/cuda_queue.h"

namespace shoal::kernels::cuda {

void LaunchGroup::replay(CudaQueue& queue, const std::shared_ptr<const Script>& script) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Round> round = round_;
  round->members.push_back({&queue, script});
  changed_.wait(lock, [&] { return round->is_over || std::ssize(round->members) == threads_; });
  if (!round->is_over) {
    try {
      launch(round->members);
    } catch (...) {
      round->error = std::current_exception();
    }
    round->is_over = true;
    round_ = std::make_shared<Round>();
    changed_.notify_all();
  }
  if (round->error) std::rethrow_exception(round->error);
}

void LaunchGroup::launch(std::vector<Member> members) {
  std::ranges::sort(members, {}, &Member::queue);
  if (members != built_for_) build_graphs(members);
  for (const Graph& graph : graphs_) {
    CudaQueue& first = *graph.queues.front();
    for (CudaQueue* queue : graph.queues) queue->hand_over(first.stream());
    graph.launch();
    for (const CudaQueue* queue : graph.queues) first.hand_over(queue->stream());
  }
}

void LaunchGroup::build_graphs(const std::vector<Member>& members) {
  built_for_.clear();
  graphs_.clear();
  std::vector<Script> scripts;
  scripts.reserve(members.size());
  for (const Member& member : members) scripts.push_back(*member.script);
  for (const MergedScript& merged : merge(std::move(scripts))) {
    Graph& graph = graphs_.emplace_back();
    for (const int source : merged.sources) graph.queues.push_back(members[source].queue);
    graph.launch = graph.queues.front()->compile(merged.script);
  }
  built_for_ = members;
}

}  // namespace shoal::kernels::cuda
