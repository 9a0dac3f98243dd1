#include <fmt/format.h>
#include <nccl.h>

#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

#include "engine/base/library.h"
#include "engine/cluster/gpu_progress.h"
#include "engine/cluster/nccl.h"
#include "kernels/device/cuda/status.h"

namespace shoal::engine {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kClosingTime = 10s;

/// NCCL's functions, from the library that the loader finds or else the one that the build names.
class NcclLibrary {
 public:
  std::string problem;

 private:
  static Library open() {
    const Library library("libnccl.so.2");
    return library.problem().empty() ? library : Library(kernels::own_library_folder() / SHOAL_NCCL_LIBRARY);
  }

  void* find(const char* name) {
    void* function = library_.find<void>(name);
    if (function == nullptr) problem = "libnccl.so.2, of version 2.14 or later, was not found; " SHOAL_NVIDIA_ADVICE;
    return function;
  }

  Library library_ = open();

 public:
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name, not an expression
#define SHOAL_NCCL_FUNCTION(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find(#name))
  SHOAL_NCCL_FUNCTION(ncclGetUniqueId);
  SHOAL_NCCL_FUNCTION(ncclGetErrorString);
  SHOAL_NCCL_FUNCTION(ncclCommInitRankConfig);
  SHOAL_NCCL_FUNCTION(ncclCommGetAsyncError);
  SHOAL_NCCL_FUNCTION(ncclAllReduce);
  SHOAL_NCCL_FUNCTION(ncclCommFinalize);
  SHOAL_NCCL_FUNCTION(ncclCommDestroy);
  SHOAL_NCCL_FUNCTION(ncclCommAbort);
#undef SHOAL_NCCL_FUNCTION
};

const NcclLibrary& nccl() {
  static const NcclLibrary& library = *new NcclLibrary;  // outlives any thread that is stuck in it
  return library;
}

bool is_error(ncclResult_t status) { return status != ncclSuccess && status != ncclInProgress; }

std::runtime_error error_of(ncclResult_t status) {
  return std::runtime_error(
      fmt::format("NCCL failed: {}; NCCL_DEBUG=WARN shows why", nccl().ncclGetErrorString(status)));
}

/// A non-blocking communicator, shared between the device's thread and a watchdog.
///
/// A collective whose peer is gone spins on the GPU for ever, and blocks the device's thread in some CUDA call. Only an
/// abort from another thread frees that thread. The abort then waits for the graphs that hold the communicator, which
/// the freed thread destroys as it unwinds.
class Communicator {
 public:
  Communicator(int ordinal, const NcclMember& member) : ordinal_(ordinal) {
    ncclUniqueId id{};
    for (std::size_t i = 0; i < sizeof id; ++i)
      id.internal[i] = static_cast<char>(std::stoi(member.id.substr(2 * i, 2), nullptr, 16));
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    const kernels::cuda::DeviceScope scope(ordinal);
    const ncclResult_t status = nccl().ncclCommInitRankConfig(&handle_, member.size, id, member.rank, &config);
    if (is_error(status)) throw error_of(status);
  }

  void sum(void* values, int size, ncclDataType_t type, cudaStream_t stream) {
    const kernels::cuda::DeviceScope scope(ordinal_);
    settle();
    call([&] { return nccl().ncclAllReduce(values, values, size, type, ncclSum, handle_, stream); });
    settle();  // until NCCL settles, the sum may not have reached the stream
  }

  /// Whether the device's thread is waiting for NCCL to connect, or to queue a sum.
  bool is_settling() const { return is_settling_; }

  /// The watchdog aborts once `find_failure` returns an error. An empty function turns this check off.
  void watch_for(std::function<std::exception_ptr()> find_failure) {
    const std::scoped_lock lock(mutex_);
    find_failure_ = std::move(find_failure);
  }

  void fail(const std::runtime_error& error) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::make_exception_ptr(error);
    changed_.notify_one();
  }

  void throw_if_failed() {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    changed_.notify_one();
  }

  /// The watchdog thread's body. Only this thread ends the communicator.
  void watch() {
    const bool healthy = watch_until_closed();
    // Gives an NCCL call in progress time to return. A stuck call is the reason to abort. No new call will start.
    if (calls_.try_lock_for(2s)) calls_.unlock();
    kernels::cuda::release_on(ordinal_, [&] {
      if (!healthy || !finalize()) static_cast<void>(nccl().ncclCommAbort(handle_));
      return cudaSuccess;
    });
  }

 private:
  ncclResult_t state() const {
    ncclResult_t state = ncclSuccess;
    const ncclResult_t status = nccl().ncclCommGetAsyncError(handle_, &state);
    return status != ncclSuccess ? status : state;
  }

  ncclResult_t call(const std::function<ncclResult_t()>& function) {
    const std::scoped_lock inside(calls_);
    throw_if_failed();
    const ncclResult_t status = function();
    if (is_error(status)) fail(error_of(status));
    throw_if_failed();
    return status;
  }

  void settle() {
    while ((is_settling_ = call([&] { return state(); }) == ncclInProgress)) std::this_thread::sleep_for(100us);
  }

  bool watch_until_closed() {
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, 50ms, [&] { return closing_ || failure_; })) {
      if (find_failure_) failure_ = find_failure_();
      const std::unique_lock inside(calls_, std::try_to_lock);
      if (const ncclResult_t status = inside ? state() : ncclSuccess; is_error(status) && !failure_)
        failure_ = std::make_exception_ptr(error_of(status));
    }
    return !failure_;
  }

  bool finalize() const {
    const Backoff backoff;
    ncclResult_t status = state() == ncclSuccess ? nccl().ncclCommFinalize(handle_) : ncclInvalidUsage;
    while (!is_error(status) && (status = state()) == ncclInProgress && backoff.waited() < kClosingTime / 2)
      backoff.pause();
    if (status == ncclSuccess) static_cast<void>(nccl().ncclCommDestroy(handle_));  // freed even on an error
    return status == ncclSuccess;
  }

  int ordinal_;
  ncclComm_t handle_ = nullptr;
  std::atomic<bool> is_settling_ = false;
  std::timed_mutex calls_;  // one thread at a time may be inside NCCL
  std::mutex mutex_;        // guards the rest
  std::condition_variable changed_;
  std::function<std::exception_ptr()> find_failure_;
  std::exception_ptr failure_;
  bool closing_ = false;
};

class NcclReducer final : public Reducer {
 public:
  NcclReducer(kernels::Backend backend, const NcclMember& member)
      : queue_(kernels::cuda::CudaQueue::of(backend)),
        member_(member),
        progress_(backend),
        communicator_(std::make_shared<Communicator>(backend.queue.ordinal(), member)) {
    std::packaged_task<void()> watch([communicator = communicator_] { communicator->watch(); });
    closed_ = watch.get_future();
    std::thread(std::move(watch)).detach();
  }

  ~NcclReducer() override {
    communicator_->close();
    closed_.wait_for(kClosingTime);
  }

  void sum(float* values, int size) override { sum(values, size, ncclFloat32); }
  void sum(double* values, int size) override { sum(values, size, ncclFloat64); }

  void supervise(const std::function<void()>& work) override {
    communicator_->throw_if_failed();
    const Activity activity([this] { return state(); });
    // A device that is not waiting may need nothing more from a rank that has left.
    communicator_->watch_for([this] { return state().waiting ? member_.heartbeat.failure() : nullptr; });
    try {
      work();
    } catch (...) {
      communicator_->watch_for({});
      throw;
    }
    communicator_->watch_for({});
    communicator_->throw_if_failed();
  }

  void expect_start() override { progress_.set_waiting(); }
  void queue_start() override { progress_.queue_mark(/*waiting=*/false); }
  void cancel() override { communicator_->fail(std::runtime_error("the job has failed on another device")); }

 private:
  void sum(void* values, int size, ncclDataType_t type) {
    queue_.submit({[=, this](const kernels::cuda::Command::Table&) {
      progress_.queue_mark(/*waiting=*/true);
      keep_in_step();
      communicator_->sum(values, size, type, queue_.handle());
      keep_in_step();
      progress_.queue_mark(/*waiting=*/false);
    }});
  }

  void keep_in_step() {
    if (!member_.launch_barrier) return;
    LaunchBarrier& all = *member_.launch_barrier;
    awaited_arrivals_ += all.threads;
    ++all.arrivals;
    for (const Backoff backoff; all.arrivals < awaited_arrivals_; backoff.pause()) communicator_->throw_if_failed();
  }

  Activity::State state() const {
    Activity::State state = progress_.state();
    state.waiting = state.waiting || communicator_->is_settling();
    return state;
  }

  const kernels::cuda::CudaQueue& queue_;
  NcclMember member_;
  GpuProgress progress_;
  std::int64_t awaited_arrivals_ = 0;
  std::shared_ptr<Communicator> communicator_;
  std::future<void> closed_;
};

std::string make_id() {
  ncclUniqueId id{};
  if (const ncclResult_t status = nccl().ncclGetUniqueId(&id); status != ncclSuccess) throw error_of(status);
  std::string text;
  for (const char byte : id.internal) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

std::unique_ptr<Reducer> make_reducer(kernels::Backend backend, const NcclMember& member) {
  return std::make_unique<NcclReducer>(backend, member);
}

[[maybe_unused]] const bool kIsOffered = kernels::offer(Nccl{[] { return nccl().problem; }, make_id, make_reducer});

}  // namespace
}  // namespace shoal::engine
