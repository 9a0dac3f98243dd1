#pragma once

#include <atomic>
#include <chrono>

#include "run/files.h"

namespace shoal::run {

/// Passes a request to stop between the ranks of a sweep, which share nothing but its folder.
class StopNotice {
 public:
  /// `own` may be null. `folder` is empty where there is no other rank.
  StopNotice(const std::atomic<bool>* own, const std::filesystem::path& folder)
      : own_(own), file_(folder.empty() ? folder : folder / ".stop") {}

  /// Call it before any rank polls.
  void withdraw() const {
    if (!file_.empty()) remove_file(file_);
  }

  /// Whether any rank has been asked to stop. One thread at a time may call it.
  bool poll() {
    if (stopping_) return true;
    stopping_ = own_ != nullptr && *own_;
    if (file_.empty()) return stopping_;
    if (stopping_) {
      OutputFile{file_}.write("");
    } else if (const Clock::time_point now = Clock::now(); now - looked_ >= kPeriod) {
      looked_ = now;
      stopping_ = std::filesystem::exists(file_);
    }
    return stopping_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kPeriod{100};  // spares a network file system

  const std::atomic<bool>* own_;
  std::filesystem::path file_;
  bool stopping_ = false;
  Clock::time_point looked_;
};

}  // namespace shoal::run
