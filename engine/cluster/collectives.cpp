#include "engine/cluster/collectives.h"

#include "engine/cluster/nccl.h"

namespace shoal::engine {

Collectives::Collectives(DeviceSet& devices, const Group& group, World* world)
    : devices_(devices), group_(group), reducers_(devices.size()) {
  if (group.size > 1) gathered_ = {devices[0], kMostGathered * group.size};
  if (group.nccl_id.empty()) {
    if (group.size > 1) reducers_.front() = make_mpi_reducer(devices[0], world->heartbeat());
    return;
  }
  const int count = devices.size();
  const auto launch_barrier = count > 1 && !devices.has_graphs() ? std::make_shared<LaunchBarrier>(count) : nullptr;
  std::vector<std::unique_ptr<Reducer>> joining(count);
  on_each_device([&](int index) {
    joining[index] = make_nccl_reducer(devices[index], {.id = group.nccl_id,
                                                        .rank = group.rank + index,
                                                        .size = count * group.size,
                                                        .heartbeat = world->heartbeat(),
                                                        .launch_barrier = launch_barrier});
  });
  reducers_ = std::move(joining);
  warm_up({.floats = {1}});
}

Collectives::~Collectives() {
  // NCCL's members within one process close together.
  devices_.threads().run([&](int index) { reducers_[index].reset(); }, [] {});
}

void Collectives::on_each_device(const std::function<void(int)>& work) {
  const auto watched = [&](int index) {
    reducers_[index] ? reducers_[index]->supervise([&] { work(index); }) : work(index);
  };
  devices_.threads().run(watched, [&] {
    for (const auto& reducer : reducers_) {
      if (reducer) reducer->cancel();
    }
  });
}

std::vector<double> Collectives::gather(const std::vector<double>& own) {
  if (group_.size == 1) return own;
  std::vector<double> all(gathered_.size());  // zero except for this rank's values, so that summing gathers
  std::ranges::copy(own, &all[own.size() * group_.rank]);
  on_each_device([&](int) {
    gathered_.upload(devices_[0], all);
    reducers_.front()->sum(gathered_.data(), static_cast<int>(all.size()));
    all = gathered_.download(devices_[0]);
  });
  all.resize(own.size() * group_.size);
  return all;
}

void Collectives::warm_up(const SumSizes& sizes) {
  const auto sum_each = [&]<class T>(T, const std::set<int>& counts) {
    if (counts.empty()) return;
    // Allocating and freeing may synchronise a GPU, so all devices do both while no sum is under way.
    std::vector<kernels::Buffer<T>> values(devices_.size());
    on_each_device([&](int index) { values[index] = kernels::Buffer<T>(devices_[index], *counts.rbegin()); });
    on_each_device([&](int index) {
      for (const int count : counts) reducers_[index]->sum(values[index].data(), count);
      devices_[index].queue.wait();
    });
  };
  sum_each(float{}, sizes.floats);
  sum_each(double{}, sizes.doubles);
}

}  // namespace shoal::engine
