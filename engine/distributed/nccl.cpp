#include "distributed/nccl.h"

#include <fmt/format.h>

#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

#include "cuda/status.h"
#include "distributed/nccl_library.h"

namespace shoal::distributed {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kClosingTime = 10s;

const NcclLibrary& nccl() { return NcclLibrary::get(); }

bool is_error(ncclResult_t status) { return status != ncclSuccess && status != ncclInProgress; }

std::string describe(ncclResult_t status) {
  return fmt::format("NCCL failed: {}; NCCL_DEBUG=WARN shows why", nccl().ncclGetErrorString(status));
}

/// A non-blocking communicator, shared between the device's thread and a watchdog.
///
/// A collective whose peer is gone spins on the GPU for ever, and the device's thread with it, wherever in CUDA that
/// happens to be. Only an abort from another thread frees it. The abort itself then waits for the graphs that hold the
/// communicator, which the freed thread destroys as it unwinds.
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
    if (is_error(status)) throw std::runtime_error(describe(status));
  }

  void sum(void* values, int size, ncclDataType_t type, cudaStream_t stream) {
    const kernels::cuda::DeviceScope scope(ordinal_);
    settle();
    call([&] { return nccl().ncclAllReduce(values, values, size, type, ncclSum, handle_, stream); });
    settle();  // until then, it may not have reached the stream
  }

  void set_deadline(std::optional<Deadline> deadline) {
    const std::scoped_lock lock(mutex_);
    deadline_ = deadline;
  }

  void fail(const std::string& reason) {
    const std::scoped_lock lock(mutex_);
    if (failure_.empty()) failure_ = reason;
    changed_.notify_one();
  }

  void throw_if_failed() {
    const std::scoped_lock lock(mutex_);
    if (!failure_.empty()) throw std::runtime_error(failure_);
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    changed_.notify_one();
  }

  /// The watchdog's life. It alone ends the communicator.
  void watch() {
    const bool healthy = watch_until_closed();
    // Lets a call under way return, unless it is stuck, which is the very reason to abort. No new one will start.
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
    if (is_error(status)) fail(describe(status));
    throw_if_failed();
    return status;
  }

  void settle() {
    while (call([&] { return state(); }) == ncclInProgress) std::this_thread::sleep_for(100us);
  }

  bool watch_until_closed() {
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, 50ms, [&] { return closing_ || !failure_.empty(); })) {
      if (deadline_ && deadline_->has_passed()) failure_ = deadline_->message("another rank did not answer over NCCL");
      const std::unique_lock inside(calls_, std::try_to_lock);
      if (const ncclResult_t status = inside ? state() : ncclSuccess; is_error(status)) failure_ = describe(status);
    }
    return failure_.empty();
  }

  bool finalize() const {
    const Deadline deadline(kClosingTime / 2);
    ncclResult_t status = state() == ncclSuccess ? nccl().ncclCommFinalize(handle_) : ncclInvalidUsage;
    while (!is_error(status) && (status = state()) == ncclInProgress && !deadline.has_passed()) deadline.pause();
    if (status == ncclSuccess) static_cast<void>(nccl().ncclCommDestroy(handle_));  // gone, whatever it says
    return status == ncclSuccess;
  }

  int ordinal_;
  ncclComm_t handle_ = nullptr;
  std::timed_mutex calls_;  // one thread at a time may be inside NCCL
  std::mutex mutex_;        // guards the rest
  std::condition_variable changed_;
  std::optional<Deadline> deadline_;
  std::string failure_;
  bool closing_ = false;
};

class NcclReducer final : public Reducer {
 public:
  NcclReducer(kernels::Backend& backend, const NcclMember& member)
      : stream_(static_cast<cudaStream_t>(backend.stream())),
        member_(member),
        communicator_(std::make_shared<Communicator>(backend.ordinal(), member)) {
    std::packaged_task<void()> watch([communicator = communicator_] { communicator->watch(); });
    closed_ = watch.get_future();
    std::thread(std::move(watch)).detach();
  }
  NcclReducer(const NcclReducer&) = delete;
  NcclReducer& operator=(const NcclReducer&) = delete;

  ~NcclReducer() override {
    communicator_->close();
    closed_.wait_for(kClosingTime);
  }

  void sum(float* values, int size) override { communicator_->sum(values, size, ncclFloat32, stream_); }
  void sum(double* values, int size) override { communicator_->sum(values, size, ncclFloat64, stream_); }

  void start() override {
    communicator_->throw_if_failed();
    if (member_.peers_can_vanish || !has_joined_) communicator_->set_deadline(Deadline(member_.timeout));
  }
  void finish() override {
    communicator_->set_deadline(std::nullopt);
    communicator_->throw_if_failed();
    has_joined_ = true;
  }
  void cancel() override { communicator_->fail("the job has failed on another device"); }

 private:
  cudaStream_t stream_;
  NcclMember member_;
  bool has_joined_ = false;
  std::shared_ptr<Communicator> communicator_;
  std::future<void> closed_;
};

}  // namespace

std::string nccl_problem() { return nccl().problem; }

std::string make_nccl_id() {
  ncclUniqueId id{};
  if (const ncclResult_t status = nccl().ncclGetUniqueId(&id); status != ncclSuccess)
    throw std::runtime_error(describe(status));
  std::string text;
  for (const char byte : id.internal) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

std::unique_ptr<Reducer> make_nccl_reducer(kernels::Backend& backend, const NcclMember& member) {
  return std::make_unique<NcclReducer>(backend, member);
}

}  // namespace shoal::distributed
