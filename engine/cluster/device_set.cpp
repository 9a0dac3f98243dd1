#include "engine/cluster/device_set.h"

#include "kernels/device/cpu/cpu_queue.h"

namespace shoal::engine {

DeviceSet::DeviceSet(const DeviceList& list, int count, int threads, const kernels::cuda::Options& cuda)
    : has_graphs_(cuda.graphs && list.for_index(0) != DeviceList::kCpu), queues_(count), threads_(count) {
  const auto open = [&](int index) {
    const int ordinal = list.for_index(index);
    queues_[index] = ordinal == DeviceList::kCpu ? std::make_unique<kernels::cpu::CpuQueue>(threads)
                                                 : kernels::cuda::open_queue(ordinal, cuda);
  };
  threads_.run(open, [] {});
}

}  // namespace shoal::engine
