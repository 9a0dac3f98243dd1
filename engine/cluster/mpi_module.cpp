#include <algorithm>
#include <future>
#include <optional>

#include "engine/cluster/mpi.h"
#include "engine/cluster/mpi_channel.h"

namespace shoal::engine {
namespace {

/// Polls the test that it is given, and throws to give up.
using Wait = std::function<void(const std::function<bool()>&)>;

bool is_finalized() {
  int finalized = 0;
  return MPI_Finalized(&finalized) != MPI_SUCCESS || finalized != 0;
}

/// MPI as the whole process uses it. Its heartbeat lasts until the exit, so that the ranks also wait for each other
/// between their jobs and after the last.
class Runtime {
 public:
  static Runtime& get() {
    static Runtime& only = *new Runtime;  // never destroyed: its threads may be stuck in MPI
    return only;
  }

  std::unique_ptr<Channel> open_channel() { return std::make_unique<MpiChannel>(board_); }

  MpiRank join(Seconds timeout) {
    if (is_broken_) throw std::runtime_error("an earlier exchange between the ranks failed");
    if (!heartbeat_) start(timeout);
    meet("joins");
    return {board_.rank, board_.size};
  }

  /// Runs a collective. `memory` holds its buffers.
  void complete(const std::shared_ptr<void>& memory, const std::function<int(MPI_Request*)>& begin, const Wait& wait) {
    if (is_broken_) throw std::runtime_error("an earlier exchange between the ranks failed");
    try {
      MPI_Request request = MPI_REQUEST_NULL;
      check_mpi(begin(&request), "begin a collective");
      wait([&] { return is_complete(request); });
    } catch (...) {
      is_broken_ = true;
      abandon(memory);
      throw;
    }
  }

  MPI_Comm copy_world(const Wait& wait) {
    const auto copy = std::make_shared<MPI_Comm>();
    complete(
        copy, [&](MPI_Request* request) { return MPI_Comm_idup(MPI_COMM_WORLD, copy.get(), request); }, wait);
    check_mpi(MPI_Comm_set_errhandler(*copy, MPI_ERRORS_RETURN), "return its errors");
    return *copy;
  }

  void free(MPI_Comm communicator) {
    if (!is_broken_ && !is_finalized() && MPI_Comm_free(&communicator) != MPI_SUCCESS) is_broken_ = true;
  }

 private:
  void start(Seconds timeout) {
    timeout_ = timeout;
    is_broken_ = true;  // until it has started
    const auto wait = [&](const std::function<bool()>& is_done) {
      for (const Backoff backoff; !is_done(); backoff.pause()) {
        if (backoff.waited() > timeout)
          throw std::runtime_error(describe_absence("not every rank arrived over MPI", timeout));
      }
    };
    int by_the_program = 0;
    check_mpi(MPI_Initialized(&by_the_program), "say whether it has started");
    if (by_the_program == 0) {
      std::future<int> status = initialize_on_a_thread();
      wait([&] { return status.wait_for(Seconds(0)) == std::future_status::ready; });
      check_mpi(status.get(), "start");
    }
    int level = 0;
    check_mpi(MPI_Query_thread(&level), "give its thread level");
    if (level < MPI_THREAD_SERIALIZED)
      throw std::runtime_error("this MPI was built without threads; use another, or distributed.transport=nccl");
    is_broken_ = false;

    board_.allows_threads = level == MPI_THREAD_MULTIPLE;
    board_.communicator = copy_world(wait);
    check_mpi(MPI_Comm_rank(board_.communicator, &board_.rank), "give the rank");
    check_mpi(MPI_Comm_size(board_.communicator, &board_.size), "count the ranks");
    close_board_when_finalized();
    heartbeat_.emplace(open_channel(), Launch{.name = "MPI", .rank = board_.rank, .world_size = board_.size}, timeout);
    if (!call_at_exit([](int status) { get().leave(status); }))
      throw std::runtime_error("cannot arrange to end MPI at exit");
  }

  /// MPI_Init and MPI_Finalize wait for every rank, for ever. On a thread of their own, we can stop waiting for them.
  std::future<int> initialize_on_a_thread() {
    std::promise<int> initialized;
    std::future<int> status = initialized.get_future();
    finalized_ = finalizing_.get_future();
    std::thread([this, initialized = std::move(initialized), may_finalize = may_finalize_.get_future()]() mutable {
      int provided = 0;
      initialized.set_value(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided));
      may_finalize.wait();
      finalizing_.set_value(MPI_Finalize());
    }).detach();
    return status;
  }

  /// The program may end MPI while a Trainer lives. MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
  static void close_board_when_finalized() {
    const auto close = [](MPI_Comm, int, void*, void*) {
      get().board_.close();
      return MPI_SUCCESS;
    };
    int key = MPI_KEYVAL_INVALID;
    check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close, &key, nullptr), "create an attribute");
    check_mpi(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr), "set an attribute");
  }

  void meet(const std::string& purpose) {
    const std::vector<std::string> purposes = heartbeat_->exchange(purpose);
    const auto other = std::ranges::find_if(purposes, [&](const std::string& each) { return each != purpose; });
    if (other == purposes.end()) return;
    is_broken_ = true;
    throw std::runtime_error(fmt::format("rank {} {} while this one {}; all ranks must make the same calls",
                                         other - purposes.begin(), *other, purpose));
  }

  /// A failed rank exits without finalising, which tells the launcher to end the job. If it finalised, MPICH's launcher
  /// would wait for whatever else the job is running.
  void leave(int status) {
    if (is_finalized()) return;
    if (finalized_.valid() && all_exit_in_order(status)) {
      heartbeat_.reset();
      may_finalize_.set_value();
      finalized_.wait_for(timeout_);
    }
    board_.close();
  }

  bool all_exit_in_order(int status) {
    try {
      if (status != 0 || is_broken_) throw std::runtime_error(fmt::format("it exited with status {}", status));
      meet("exits");
      return true;
    } catch (const std::exception& error) {
      heartbeat_->fail(error);
      return false;
    }
  }

  Seconds timeout_{};
  MpiSwitchboard board_;
  std::optional<Heartbeat> heartbeat_;
  std::atomic<bool> is_broken_ = false;  // a collective was given up, so the ranks are out of step
  std::promise<void> may_finalize_;
  std::promise<int> finalizing_;
  std::future<int> finalized_;  // invalid where the program started MPI
};

class HostReducer final : public Reducer {
 public:
  HostReducer(kernels::Backend backend, Heartbeat& heartbeat)
      : backend_(backend),
        wait_([&heartbeat](const std::function<bool()>& is_done) { heartbeat.wait_until(is_done); }),
        world_(Runtime::get().copy_world(wait_)) {}
  HostReducer(const HostReducer&) = delete;
  HostReducer& operator=(const HostReducer&) = delete;
  ~HostReducer() override { Runtime::get().free(world_); }

  void sum(float* values, int size) override { sum(values, size, sizeof *values, MPI_FLOAT); }
  void sum(double* values, int size) override { sum(values, size, sizeof *values, MPI_DOUBLE); }

 private:
  void sum(void* values, int size, std::size_t item_bytes, MPI_Datatype type) {
    const std::size_t bytes = size * item_bytes;
    if (staging_->size() < bytes) staging_->resize(bytes);
    backend_.queue.download(staging_->data(), values, bytes);
    const auto begin = [&](MPI_Request* request) {
      return MPI_Iallreduce(MPI_IN_PLACE, staging_->data(), size, type, MPI_SUM, world_, request);
    };
    Runtime::get().complete(staging_, begin, wait_);
    backend_.queue.upload(values, staging_->data(), bytes);
  }

  kernels::Backend backend_;
  Wait wait_;
  MPI_Comm world_;
  std::shared_ptr<std::vector<std::byte>> staging_ = std::make_shared<std::vector<std::byte>>();
};

#ifdef OPEN_MPI
/// Under PMI2, Open MPI aborts in MPI_Init unless it has the s2 component, which most builds lack and version 5 has
/// dropped. Its tools interface can list the components before MPI_Init.
bool speaks_slurms_pmi2() {
  static const bool speaks = [] {
    int provided = 0;
    int index = 0;
    return MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) == MPI_SUCCESS &&
           MPI_T_cvar_get_index("pmix_s2_priority", &index) == MPI_SUCCESS;
  }();
  return speaks;
}
#endif

std::string problem_under(const Launch& launch) {
  using Kind = Launch::Kind;
#ifdef OPEN_MPI
  if (launch.wireup == Launch::Wireup::kSlurmPmi2 && !speaks_slurms_pmi2())
    return "this Open MPI cannot start under --mpi=pmi2 (use --mpi=pmix)";
  const bool is_foreign = launch.kind == Kind::kHydra;
#else
  const bool is_foreign = launch.kind == Kind::kOpenMpi;
#endif
  return is_foreign ? fmt::format("the launcher is {} and shoal was built with another MPI (use that one's mpirun)",
                                  launch.name)
                    : "";
}

std::unique_ptr<Reducer> make_reducer(kernels::Backend backend, Heartbeat& heartbeat) {
  return std::make_unique<HostReducer>(backend, heartbeat);
}

[[maybe_unused]] const bool kIsOffered =
    kernels::offer(Mpi{problem_under, [](Seconds timeout) { return Runtime::get().join(timeout); },
                       [] { return Runtime::get().open_channel(); }, make_reducer});

}  // namespace
}  // namespace shoal::engine
