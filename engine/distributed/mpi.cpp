#include "distributed/mpi.h"

#include <fmt/format.h>
#include <mpi.h>

#include <atomic>
#include <cstdlib>
#include <future>
#include <thread>

namespace shoal::distributed {
namespace {

void check(int status, const char* action) {
  if (status == MPI_SUCCESS) return;
  std::string text(MPI_MAX_ERROR_STRING, '\0');
  int length = 0;
  text.resize(MPI_Error_string(status, text.data(), &length) == MPI_SUCCESS ? length : 0);
  throw std::runtime_error(fmt::format("MPI failed to {}: {}", action, text));
}

/// MPI_Init and MPI_Finalize wait for every rank, for ever. On a thread of their own, we can stop waiting for them.
class Runtime {
 public:
  static void start(Seconds timeout) {
    static Runtime* const runtime = launch(timeout);  // never destroyed: its thread may be stuck in MPI
    if (runtime == nullptr) return;
    if (runtime->started_.wait_for(timeout) != std::future_status::ready) {
      throw std::runtime_error(Deadline(timeout).message("not every rank started MPI"));
    }
    check(runtime->started_.get(), "start");
    int level = 0;
    check(MPI_Query_thread(&level), "give its thread level");
    if (level < MPI_THREAD_SERIALIZED)
      throw std::runtime_error("this MPI was built without threads; use another, or distributed.transport=nccl");
  }

  /// A rank that leaves without finalising tells the launcher to end the others.
  static inline std::atomic<bool> failed = false;

 private:
  static Runtime* launch(Seconds timeout) {
    int by_the_program = 0;
    check(MPI_Initialized(&by_the_program), "say whether it has started");
    return by_the_program != 0 ? nullptr : new Runtime(timeout);
  }

  explicit Runtime(Seconds timeout) : timeout_(timeout) {
    std::promise<int> started;
    started_ = started.get_future();
    std::thread([this, started = std::move(started)]() mutable {
      int provided = 0;
      const int status = MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
      static Runtime* const self = this;
      if (status == MPI_SUCCESS) static_cast<void>(std::atexit([] { self->stop(); }));
      started.set_value(status);
      stopping_.get_future().wait();
      stopped_.set_value(MPI_Finalize());
    }).detach();
  }

  void stop() {
    int by_the_program = 0;
    if (failed || MPI_Finalized(&by_the_program) != MPI_SUCCESS || by_the_program != 0) return;
    const std::future<int> stopped = stopped_.get_future();
    stopping_.set_value();
    stopped.wait_for(timeout_);
  }

  Seconds timeout_;
  std::shared_future<int> started_;
  std::promise<void> stopping_;
  std::promise<int> stopped_;
};

class World final : public MpiWorld {
 public:
  explicit World(Seconds timeout) : timeout_(timeout) {
    Runtime::start(timeout);
    const auto copy = std::make_shared<MPI_Comm>();
    complete("not every rank joined", copy,
             [&](MPI_Request* request) { return MPI_Comm_idup(MPI_COMM_WORLD, copy.get(), request); });
    world_ = *copy;
    check(MPI_Comm_set_errhandler(world_, MPI_ERRORS_RETURN), "return its errors");
    check(MPI_Comm_rank(world_, &rank_), "give the rank");
    check(MPI_Comm_size(world_, &size_), "count the ranks");
  }
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  ~World() override {
    if (std::uncaught_exceptions() > exceptions_) Runtime::failed = true;
    int finalized = 0;
    if (Runtime::failed || MPI_Finalized(&finalized) != MPI_SUCCESS || finalized != 0) return;
    if (MPI_Comm_free(&world_) != MPI_SUCCESS) Runtime::failed = true;
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::vector<std::string> exchange(const std::string& own) override {
    const auto width = std::make_shared<int>(static_cast<int>(own.size()) + 1);
    complete(kSilent, width, [&](MPI_Request* request) {
      return MPI_Iallreduce(MPI_IN_PLACE, width.get(), 1, MPI_INT, MPI_MAX, world_, request);
    });
    const std::size_t stride = *width;
    const auto all = std::make_shared<std::string>(stride * size_, '\0');
    all->replace(stride * rank_, own.size(), own);
    complete(kSilent, all, [&](MPI_Request* request) {
      return MPI_Iallgather(MPI_IN_PLACE, 0, MPI_CHAR, all->data(), *width, MPI_CHAR, world_, request);
    });
    std::vector<std::string> texts;
    for (int rank = 0; rank < size_; ++rank) texts.emplace_back(all->data() + stride * rank);
    return texts;
  }

  std::unique_ptr<Reducer> make_reducer(kernels::Backend& backend) override {
    return std::make_unique<HostReducer>(*this, backend);
  }

 private:
  static constexpr const char* kSilent = "another rank did not answer";

  class HostReducer final : public Reducer {
   public:
    HostReducer(const World& world, kernels::Backend& backend) : world_(world), backend_(backend) {}

    void sum(float* values, int size) override { sum(values, size, sizeof *values, MPI_FLOAT); }
    void sum(double* values, int size) override { sum(values, size, sizeof *values, MPI_DOUBLE); }

   private:
    void sum(void* values, int size, std::size_t item_bytes, MPI_Datatype type) {
      const std::size_t bytes = size * item_bytes;
      if (staging_->size() < bytes) staging_->resize(bytes);
      backend_.download(staging_->data(), values, bytes);
      world_.complete(kSilent, staging_, [&](MPI_Request* request) {
        return MPI_Iallreduce(MPI_IN_PLACE, staging_->data(), size, type, MPI_SUM, world_.world_, request);
      });
      backend_.upload(values, staging_->data(), bytes);
    }

    const World& world_;
    kernels::Backend& backend_;
    std::shared_ptr<std::vector<std::byte>> staging_ = std::make_shared<std::vector<std::byte>>();
  };

  /// A collective cannot be cancelled, so one that is given up keeps its `memory` for good.
  void complete(const char* fault, const std::shared_ptr<void>& memory,
                const std::function<int(MPI_Request*)>& begin) const {
    if (Runtime::failed) throw std::runtime_error("an earlier exchange between the ranks failed");
    const Deadline deadline(timeout_);
    MPI_Request request = MPI_REQUEST_NULL;
    int status = begin(&request);
    for (int done = 0; status == MPI_SUCCESS && !deadline.has_passed(); deadline.pause()) {
      status = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      if (status == MPI_SUCCESS && done != 0) return;
    }
    Runtime::failed = true;
    static auto* const abandoned = new std::vector<std::shared_ptr<void>>;
    abandoned->push_back(memory);
    check(status, "reach another rank");
    throw std::runtime_error(deadline.message(fault));
  }

  Seconds timeout_;
  int exceptions_ = std::uncaught_exceptions();
  MPI_Comm world_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace

std::string mpi_problem(const devices::Launch& launch) {
  using Kind = devices::Launch::Kind;
  if (!launch.offers_mpi) {
    return launch.kind == Kind::kSrun ? "this srun offers no MPI (add --mpi=pmix)"
                                      : launch.name + " offers no MPI (use mpirun)";
  }
#ifdef OPEN_MPI
  const bool is_foreign = launch.kind == Kind::kHydra;
#else
  const bool is_foreign = launch.kind == Kind::kOpenMpi;
#endif
  return is_foreign ? fmt::format("the launcher is {} and shoal was built with another MPI (use that one's mpirun)",
                                  launch.name)
                    : "";
}

std::unique_ptr<MpiWorld> MpiWorld::join(Seconds timeout) { return std::make_unique<World>(timeout); }

}  // namespace shoal::distributed
