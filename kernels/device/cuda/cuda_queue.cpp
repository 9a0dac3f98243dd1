#include "kernels/device/cuda/cuda_queue.h"

#include <fmt/format.h>

#include <map>
#include <stdexcept>
#include <utility>

#if __has_include(<nvtx3/nvToolsExt.h>)  // a package of its own in conda
#include <nvtx3/nvToolsExt.h>
#endif

#include "kernels/device/cuda/elementwise.h"
#include "kernels/device/cuda/launch_group.h"

namespace shoal::kernels::cuda {

constexpr std::size_t kStagingBytes = 1 << 20;

std::shared_mutex& capture_mutex(int ordinal) {
  static std::mutex guard;
  static auto& mutexes = *new std::map<int, std::shared_mutex>;  // outlives the static objects that hold GPU memory
  const std::scoped_lock lock(guard);
  return mutexes[ordinal];
}

CudaQueue::CudaQueue(int ordinal, const Options& options) : ordinal_(ordinal), options_(options), scratch_(1) {
  const DeviceScope scope(ordinal);
  multiprocessors_ = attribute(cudaDevAttrMultiProcessorCount);
  capability_ = 10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor);
  reads_host_pages_ = attribute(cudaDevAttrPageableMemoryAccessUsesHostPageTables) != 0;
  if (options.stream) {
    stream_.reset(static_cast<cudaStream_t>(*options.stream), [](cudaStream_t) {});
  } else {
    stream_ = create_stream();
  }
  side_stream_ = create_stream();
  staging_ = allocate_pinned(kStagingBytes);
}

std::shared_ptr<CUstream_st> CudaQueue::create_stream() const {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return own(stream, cudaStreamDestroy, kAnyTime);
}

int CudaQueue::attribute(cudaDeviceAttr name) const {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, name, ordinal_), "describe the GPU");
  return value;
}

void CudaQueue::reserve_scratch(int copies) {
  const std::size_t blocks = std::size_t{kBlocksPerMultiprocessor} * std::max(multiprocessors_, 4);
  scratch_.resize(std::max<std::size_t>(scratch_.size(), copies));
  for (Buffer<double>& scratch : scratch_) {
    if (scratch.size() == 0) scratch = {*this, blocks * kBranches * kScratchTerms};
  }
}

std::shared_ptr<void> CudaQueue::allocate(std::size_t bytes, const void* contents) {
  if (!std::exchange(has_allocated_, true)) reserve_scratch(1);  // not before, so a job that is refused takes no memory
  const DeviceScope scope(ordinal_);
  void* start = nullptr;
  const cudaError_t status = cudaMalloc(&start, bytes);
  if (status == cudaErrorMemoryAllocation) {
    check_quietly(status);
    throw std::runtime_error(
        fmt::format("cuda:{} is out of memory, with {} MB more to allocate; lower num_envs or train.rollout_steps",
                    ordinal(), divide_up(bytes, 1 << 20)));
  }
  check(status, "allocate memory");
  std::shared_ptr<void> memory = own(start, cudaFree, kBetweenCaptures);
  contents != nullptr ? upload(start, contents, bytes)
                      : check(cudaMemsetAsync(start, 0, bytes, handle()), "clear memory");
  return memory;
}

void CudaQueue::upload(void* to, const void* from, std::size_t bytes) {
  const DeviceScope scope(ordinal_);
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, handle()), "copy to the GPU");
  // CUDA has already staged memory that the GPU cannot reach. Any other source is read later, so wait for the copy.
  cudaPointerAttributes source{};
  check(cudaPointerGetAttributes(&source, from), "inspect a pointer");
  if (reads_host_pages_ || source.type != cudaMemoryTypeUnregistered) wait();
}

void CudaQueue::download(void* to, const void* from, std::size_t bytes) {
  const DeviceScope scope(ordinal_);
  for (std::size_t done = 0; done < bytes; done += kStagingBytes) {
    const std::size_t part = std::min(kStagingBytes, bytes - done);
    const char* source = static_cast<const char*>(from) + done;
    check(cudaMemcpyAsync(staging_.get(), source, part, cudaMemcpyDeviceToHost, handle()), "copy from the GPU");
    wait();
    std::memcpy(static_cast<char*>(to) + done, staging_.get(), part);
  }
}

void CudaQueue::copy(const RowCopy& copy) { copy_rows(*this, copy); }

std::int64_t CudaQueue::count_launches(const std::function<void()>& work) {
  counted_ = 0;
  const std::shared_ptr<void> stop(nullptr, [this](void*) { counted_.reset(); });
  work();
  return counted_.value_or(0);
}

void CudaQueue::zero(void* memory, std::size_t bytes) { clear_bytes(*this, memory, bytes); }

void CudaQueue::submit(Command command) const {
  if (counted_) {
    ++*counted_;
  } else if (script_ != nullptr) {
    command.fork = fork_;
    command.branch = branch_;
    script_->emplace_back().push_back(std::move(command));
  } else {
    const DeviceScope scope(ordinal_);
    command.issue({command.arguments.data(), nullptr, 1});
  }
}

void CudaQueue::wait() {
  const DeviceScope scope(ordinal_);
  check(cudaStreamSynchronize(handle()), "finish its work");
}

void CudaQueue::order(cudaStream_t earlier, cudaStream_t later) const {
  if (earlier == later || counted_ || script_ != nullptr) return;
  const DeviceScope scope(ordinal_);
  cudaEvent_t created = nullptr;
  check(cudaEventCreateWithFlags(&created, cudaEventDisableTiming), "create an event");
  // CUDA keeps an event for as long as a stream awaits it.
  const auto event = own(created, cudaEventDestroy, kAnyTime);
  check(cudaEventRecord(event.get(), earlier), "record an event");
  check(cudaStreamWaitEvent(later, event.get()), "order two streams");
}

void CudaQueue::hand_over(void* other) { order(handle(), static_cast<cudaStream_t>(other)); }

void CudaQueue::enter(int fork, int branch) {
  if (fork != fork_ && fork_ != 0) order(side_stream_.get(), stream_.get());
  if (fork != fork_ && fork != 0) order(stream_.get(), side_stream_.get());
  fork_ = fork;
  branch_ = branch;
}

void CudaQueue::side_by_side(const std::function<void()>& first, const std::function<void()>& second) {
  const std::shared_ptr<void> back_to_main_branch(nullptr, [this](void*) { fork_ = branch_ = 0; });
  enter(++forks_, 0);
  first();
  enter(fork_, 1);
  second();
  enter(0, 0);
}

Script CudaQueue::write_down(const std::function<void()>& work) {
  Script script;
  const std::shared_ptr<void> resume(nullptr,
                                     [this, outer = std::exchange(script_, &script)](void*) { script_ = outer; });
  work();
  return script;
}

void CudaQueue::share_launches(int count, const std::function<void(int)>& work) {
  if (script_ == nullptr || count < 2) return Queue::share_launches(count, work);
  reserve_scratch(count);
  const std::shared_ptr<void> back_to_first_copy(nullptr, [this](void*) { copy_ = 0; });
  std::vector<Script> scripts(count);
  for (copy_ = 0; copy_ < count; ++copy_) scripts[copy_] = write_down([&] { work(copy_); });
  for (MergedScript& merged : merge(std::move(scripts))) std::ranges::move(merged.script, std::back_inserter(*script_));
}

std::shared_ptr<void> CudaQueue::allocate_pinned(std::size_t bytes) const {
  const DeviceScope scope(ordinal_);
  void* start = nullptr;
  check(cudaMallocHost(&start, bytes), "allocate pinned memory");
  return own(start, cudaFreeHost, kBetweenCaptures);
}

std::function<void()> CudaQueue::capture(const std::function<void()>& work) {
  const DeviceScope scope(ordinal_);
  std::shared_ptr<CUgraph_st> graph;
  const auto end_capture = [&] {
    cudaGraph_t captured = nullptr;
    const cudaError_t status = cudaStreamEndCapture(handle(), &captured);
    if (captured != nullptr) graph = own(captured, cudaGraphDestroy, kAnyTime);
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
  const auto executable = own(created, cudaGraphExecDestroy, kAnyTime);
  // Otherwise the first launch uploads the graph, and can deadlock with a collective that is waiting for that launch.
  check(cudaGraphUpload(executable.get(), handle()), "upload a graph (cuda_graphs=false does without)");
  wait();
  return [executable, stream = stream_, ordinal = ordinal_] {
    const DeviceScope launch_scope(ordinal);
    check(cudaGraphLaunch(executable.get(), stream.get()), "launch a graph");
  };
}

std::function<void()> CudaQueue::compile(const Script& script) {
  const auto has_table = [](const std::vector<Command>& copies) {
    return !copies.front().arguments.empty() && (copies.size() > 1 || copies.front().needs_table);
  };
  std::vector<std::byte> tables;
  std::vector<std::size_t> starts;  // by node
  for (const std::vector<Command>& copies : script) {
    starts.push_back(tables.size());
    if (has_table(copies)) std::ranges::copy(table_of(copies), std::back_inserter(tables));
    tables.resize(round_up(tables.size(), alignof(std::max_align_t)));
  }
  const Buffer<std::byte> on_device(*this, tables);
  const auto launch = capture([&] {
    const std::shared_ptr<void> back_to_main_branch(nullptr, [this](void*) { fork_ = branch_ = 0; });
    for (std::size_t node = 0; node < script.size(); ++node) {
      const std::vector<Command>& copies = script[node];
      const Command& first = copies.front();
      enter(first.fork, first.branch);
      if (first.signature.empty()) {
        for (const Command& copy : copies) copy.issue({copy.arguments.data(), nullptr, 1});
      } else {
        first.issue({first.arguments.data(), has_table(copies) ? on_device.data() + starts[node] : nullptr,
                     static_cast<int>(copies.size())});
      }
    }
    enter(0, 0);
  });
  return [launch, on_device] { launch(); };
}

std::function<void()> CudaQueue::record(std::function<void()> work) {
  std::function<void()> replay = work;
  if (options_.graphs && options_.group != nullptr) {
    replay = [this, script = std::make_shared<const Script>(fuse_alternating(write_down(work)))] {
      options_.group->replay(*this, script);
    };
  } else if (options_.graphs) {
    replay = compile(fuse_alternating(write_down(work)));
  }
  return [replay] {
#ifdef NVTX_VERSION
    const std::shared_ptr<void> label(nullptr, [range = nvtxRangeStartA("iteration")](void*) { nvtxRangeEnd(range); });
#endif
    replay();
  };
}

void CudaQueue::switch_stage(Stage stage, StageClock* clock) {
#ifdef NVTX_VERSION
  if (std::exchange(has_label_, stage != kStages)) nvtxRangePop();
  if (has_label_) nvtxRangePushA(kStageNames[stage]);
#endif
  if (clock != nullptr) cuda::switch_stage(*this, clock, stage);
}

[[maybe_unused]] static const bool kIsOffered =
    offer<decltype(&open_queue)>([](int ordinal, const Options& options) -> std::unique_ptr<Queue> {
      return std::make_unique<CudaQueue>(ordinal, options);
    });

}  // namespace shoal::kernels::cuda
