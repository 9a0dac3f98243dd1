#pragma once

#include <atomic>
#include <chrono>
#include <optional>

#include "run/files.h"

namespace shoal::run {

/// Passes a request to stop between the ranks of a sweep, which share nothing but its folder.
class StopNotice {
 public:
  /// `own` may be null. `folder` is empty where there is no other rank.
  StopNotice(const std::atomic<bool>* own, std::optional<Folder> folder) : own_(own), folder_(std::move(folder)) {}

  /// Call it before any rank polls.
  void withdraw() const {
    if (folder_) folder_->remove(kFile);
  }

  /// Whether any rank has been asked to stop. One thread at a time may call it.
  bool poll() {
    if (stopping_) return true;
    stopping_ = own_ != nullptr && *own_;
    if (!folder_) return stopping_;
    if (stopping_) {
      OutputFile{*folder_, kFile}.write("");
    } else if (const Clock::time_point now = Clock::now(); now - looked_ >= kPeriod) {
      looked_ = now;
      stopping_ = std::filesystem::exists(folder_->path() / kFile);
    }
    return stopping_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr const char* kFile = ".shoal-stop";
  static constexpr std::chrono::milliseconds kPeriod{100};  // spares a network file system

  const std::atomic<bool>* own_;
  std::optional<Folder> folder_;
  bool stopping_ = false;
  Clock::time_point looked_;
};

}  // namespace shoal::run
