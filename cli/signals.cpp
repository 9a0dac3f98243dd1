#include "signals.h"

#include <ctime>
#include <system_error>

namespace shoal::cli {
namespace {

// Wrappers such as `timeout` deliver one signal twice, so a repeat within this time is ignored.
constexpr long kRepeatMilliseconds = 500;

std::atomic<bool> stop = false;
std::atomic<long> first_signal_at = 0;

long now_in_milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

void on_stop_signal(int number) {
  if (!stop) {
    first_signal_at = now_in_milliseconds();
    stop = true;
  } else if (number == SIGINT && now_in_milliseconds() - first_signal_at > kRepeatMilliseconds) {
    static_cast<void>(std::signal(SIGINT, SIG_DFL));
    static_cast<void>(std::raise(SIGINT));
  }
}

/// Returns the previous handler.
auto handle(int number, void (*handler)(int)) {
  struct sigaction action {};
  struct sigaction before {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  if (sigaction(number, &action, &before) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot handle signals");
  return before.sa_handler;
}

}  // namespace

const std::atomic<bool>& stop_requested() { return stop; }

void catch_stop_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGUSR1}) handle(number, on_stop_signal);
  if (handle(SIGHUP, SIG_IGN) != SIG_IGN) handle(SIGHUP, on_stop_signal);  // nohup ignores it
}

void ignore_signal(int number) { handle(number, SIG_IGN); }

}  // namespace shoal::cli
