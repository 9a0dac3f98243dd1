#include "kernels/device/cuda/stream.h"

#include "kernels/device/cuda/capture_lock.h"

namespace shoal::kernels::cuda {

Stream::Stream(int ordinal, std::optional<void*> borrowed) : ordinal_(ordinal) {
  const DeviceScope scope(ordinal);
  const auto attribute = [&](cudaDeviceAttr name) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, name, ordinal), "describe the GPU");
    return value;
  };
  multiprocessors_ = attribute(cudaDevAttrMultiProcessorCount);
  capability_ = 10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor);
  shared_bytes_ = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  if (borrowed) {
    stream_.reset(static_cast<cudaStream_t>(*borrowed), [](cudaStream_t) {});
    return;
  }
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  stream_.reset(stream, [ordinal](cudaStream_t own) { release_on(ordinal, [&] { return cudaStreamDestroy(own); }); });
}

std::int64_t Stream::count_launches(const std::function<void()>& work) {
  counted_ = 0;
  const std::shared_ptr<void> stop(nullptr, [this](void*) { counted_.reset(); });
  work();
  return counted_.value_or(0);
}

void Stream::zero(void* memory, std::size_t bytes) const {
  if (skips_launch()) return;
  const DeviceScope scope(ordinal_);
  check(cudaMemsetAsync(memory, 0, bytes, handle()), "clear memory");
}

void Stream::wait() const {
  const DeviceScope scope(ordinal_);
  check(cudaStreamSynchronize(handle()), "finish its work");
}

void Stream::hand_over(cudaStream_t other) const {
  if (other == handle()) return;
  const DeviceScope scope(ordinal_);
  cudaEvent_t created = nullptr;
  check(cudaEventCreateWithFlags(&created, cudaEventDisableTiming), "create an event");
  // CUDA keeps an event for as long as a stream awaits it.
  const auto destroy = [](cudaEvent_t own) { check_quietly(cudaEventDestroy(own)); };
  const std::unique_ptr<CUevent_st, decltype(destroy)> event(created);
  check(cudaEventRecord(event.get(), handle()), "record an event");
  check(cudaStreamWaitEvent(other, event.get()), "order two streams");
}

std::shared_ptr<void> Stream::allocate_pinned(std::size_t bytes) const {
  const DeviceScope scope(ordinal_);
  void* start = nullptr;
  check(cudaMallocHost(&start, bytes), "allocate pinned memory");
  return {start,
          [ordinal = ordinal_](void* own) { release_between_captures(ordinal, [&] { return cudaFreeHost(own); }); }};
}

std::function<void()> Stream::capture(const std::function<void()>& work) const {
  const DeviceScope scope(ordinal_);
  const auto destroy = [](cudaGraph_t graph) { check_quietly(cudaGraphDestroy(graph)); };
  std::unique_ptr<CUgraph_st, decltype(destroy)> graph;
  const auto end_capture = [&] {
    cudaGraph_t captured = nullptr;
    const cudaError_t status = cudaStreamEndCapture(handle(), &captured);
    graph.reset(captured);
    return status;
  };
  std::shared_lock capturing(capture_mutex(ordinal_));
  // Thread-local, so that other threads may go on allocating.
  check(cudaStreamBeginCapture(handle(), cudaStreamCaptureModeThreadLocal), "start a graph");
  try {
    work();
  } catch (...) {
    check_quietly(end_capture());
    throw;
  }
  check(end_capture(), "capture a graph (cuda_graphs=false does without)");
  capturing.unlock();

  cudaGraphExec_t created = nullptr;
  check(cudaGraphInstantiate(&created, graph.get(), 0), "build a graph (cuda_graphs=false does without)");
  const std::shared_ptr<CUgraphExec_st> executable(
      created, [ordinal = ordinal_](auto* own) { release_on(ordinal, [&] { return cudaGraphExecDestroy(own); }); });
  // Otherwise the first launch uploads the graph, and can deadlock with a collective that is waiting for that launch.
  check(cudaGraphUpload(executable.get(), handle()), "upload a graph (cuda_graphs=false does without)");
  wait();
  return [executable, stream = *this] {
    const DeviceScope launch_scope(stream.ordinal());
    check(cudaGraphLaunch(executable.get(), stream.handle()), "launch a graph");
  };
}

}  // namespace shoal::kernels::cuda
