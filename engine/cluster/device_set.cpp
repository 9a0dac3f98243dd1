#include "engine/cluster/device_set.h"

#include "kernels/device/cpu/cpu_queue.h"

namespace shoal::engine {

DeviceThreads::DeviceThreads(int size) : turn_(size + 1) {
  for (int index = 0; index < size && size > 1; ++index) {
    threads_.emplace_back([this, index] {
      while (true) {
        turn_.arrive_and_wait();
        if (!task_) return;
        task_(index);
        turn_.arrive_and_wait();
      }
    });
  }
}

DeviceThreads::~DeviceThreads() {
  if (threads_.empty()) return;
  task_ = nullptr;
  turn_.arrive_and_wait();
  for (std::thread& thread : threads_) thread.join();
}

void DeviceThreads::run(const std::function<void(int)>& work, const std::function<void()>& release_others) {
  std::once_flag first;
  std::exception_ptr error;
  task_ = [&](int index) {
    try {
      work(index);
    } catch (...) {
      std::call_once(first, [&] {
        error = std::current_exception();
        release_others();
      });
    }
  };
  if (threads_.empty()) {
    task_(0);
  } else {
    turn_.arrive_and_wait();
    turn_.arrive_and_wait();
  }
  if (error) std::rethrow_exception(error);
}

DeviceSet::DeviceSet(const DeviceList& list, int count, CpuOptions cpu, const kernels::cuda::Options& cuda)
    : has_graphs_(cuda.graphs && list.for_index(0) != DeviceList::kCpu), queues_(count), threads_(count) {
  const auto open = [&](int index) {
    const int ordinal = list.for_index(index);
    queues_[index] = ordinal == DeviceList::kCpu ? std::make_unique<kernels::cpu::CpuQueue>(cpu.threads, cpu.bf16)
                                                 : kernels::cuda::open_queue(ordinal, cuda);
  };
  threads_.run(open, [] {});
}

}  // namespace shoal::engine
