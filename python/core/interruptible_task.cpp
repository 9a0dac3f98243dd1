#include "interruptible_task.h"

#include <chrono>
#include <thread>

#include "bindings.h"

namespace shoal::python {
namespace {

constexpr std::chrono::milliseconds kSignalPeriod{20};

void handle_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

void InterruptibleTask::run(const std::function<void()>& work) {
  std::exception_ptr failure;
  std::thread worker([&] {
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    announce([&] { finished_ = true; });
  });
  while (attend()) attempt(handle_signals);
  worker.join();
  // The work's own failure, such as an unsaved checkpoint, takes precedence over the interrupt that stopped it.
  if (failure || raised_) std::rethrow_exception(failure ? failure : raised_);
}

void InterruptibleTask::call_back(const std::function<void()>& callback) {
  announce([&] { callback_ = &callback; });
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return callback_ == nullptr; });
}

bool InterruptibleTask::attend() {
  const auto [callback, finished] = without_gil([&] {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kSignalPeriod, [&] { return callback_ != nullptr || finished_; });
    return std::pair(callback_, finished_);
  });
  if (callback != nullptr) {
    attempt(*callback);
    announce([&] { callback_ = nullptr; });
  }
  return !finished;
}

void InterruptibleTask::attempt(const std::function<void()>& action) {
  if (stop_) return;
  try {
    action();
  } catch (const std::exception&) {
    raised_ = std::current_exception();
    stop_ = true;
  }
}

void InterruptibleTask::announce(const std::function<void()>& change) {
  const std::scoped_lock lock(mutex_);
  change();
  changed_.notify_all();
}

}  // namespace shoal::python
