#include "engine/cluster/heartbeat.h"

#include <fmt/format.h>

#include "engine/base/json.h"

namespace shoal::engine {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kBeatsPerTimeout = 10;
constexpr Seconds kLongestBeatPeriod = 1s;
constexpr Seconds kPollPeriod = 200ms;  // spares a network file system
constexpr Seconds kUrgentPollPeriod = 5ms;

/// A post is sent as a list of these.
auto fields_of(auto& post) {
  return std::tie(post.beat, post.waiting, post.progress, post.stopping, post.failure, post.is_mistake, post.round,
                  post.texts);
}

}  // namespace

Heartbeat::Heartbeat(std::unique_ptr<Channel> channel, const Launch& launch, Seconds timeout)
    : channel_(std::move(channel)),
      launch_(launch),
      timeout_(timeout),
      beat_period_(std::min(timeout / kBeatsPerTimeout, kLongestBeatPeriod)),
      peers_(peers_of<Peer>(launch.rank, launch.world_size)) {
  if (channel_ && channel_->allows_background_use()) thread_ = std::thread([this] { beat(); });
}

Heartbeat::~Heartbeat() {
  change([&] { closing_ = true; });
  if (thread_.joinable()) thread_.join();
}

std::vector<std::string> Heartbeat::exchange(const std::string& text) {
  const int round = own_.round + 1;
  std::vector<std::string> texts{text};
  const auto has_posted = [&](const Peer& peer) { return peer.post.round == round && !peer.post.texts.empty(); };
  change([&] {
    is_urgent_ = true;
    if (launch_.rank == 0) return;
    own_.round = round;
    own_.texts = texts;
  });
  wait_until([&] { return all_peers(has_posted); });

  if (launch_.rank == 0) {
    change([&] {
      for (const auto& [rank, peer] : peers_) texts.push_back(peer.post.texts.front());
      own_.round = round;
      own_.texts = texts;
    });
    wait_until([&] { return all_peers([&](const Peer& peer) { return !has_posted(peer) || peer.has_left; }); });
  }
  change([&] {
    if (launch_.rank != 0) texts = peers_.at(0).post.texts;
    own_.texts.clear();
    is_urgent_ = false;
  });
  if (!thread_.joinable()) tick();
  return texts;
}

void Heartbeat::wait_until(const std::function<bool()>& is_done) {
  const Activity waiting;
  for (const Backoff backoff;; backoff.pause()) {
    const std::exception_ptr error = failure();  // first, since a rank may do its part and then fail
    if (is_done()) return;
    if (error) std::rethrow_exception(error);
  }
}

std::exception_ptr Heartbeat::failure() {
  tick_if_due();
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void Heartbeat::fail(const std::exception& error) {
  const std::string what = error.what();
  change([&] {
    is_urgent_ = true;
    adopt_failure(fmt::format("rank {} on {} {}: {}", launch_.rank, host_name(),
                              own_.round == 0 ? "cannot start" : "failed", what),
                  dynamic_cast<const ConfigError*>(&error) != nullptr);
  });
  const auto is_past_telling = [&](const Peer& peer) {
    return !peer.post.failure.empty() || peer.has_left || peer.silence > timeout_;
  };
  for (const Backoff backoff; !all_peers(is_past_telling) && backoff.waited() < kNoticePeriod; backoff.pause())
    tick_if_due();
  change([&] { is_urgent_ = false; });
}

void Heartbeat::relay_stop(const std::atomic<bool>* flag) {
  change([&] { stop_ = flag; });
}

bool Heartbeat::is_stopping() {
  tick_if_due();
  const std::scoped_lock lock(mutex_);
  return own_.stopping || (stop_ != nullptr && *stop_);
}

void Heartbeat::shrink(int size) {
  change([&] { peers_.erase(peers_.lower_bound(size), peers_.end()); });
}

void Heartbeat::beat() {
  for (std::unique_lock lock(mutex_); !closing_;) {
    has_news_ = false;
    lock.unlock();
    tick();
    lock.lock();
    const Seconds period = is_urgent_ ? kUrgentPollPeriod : std::min(kPollPeriod, beat_period_);
    changed_.wait_for(lock, period, [&] { return has_news_; });
  }
}

void Heartbeat::tick_if_due() {
  if (thread_.joinable()) return;
  if (const std::scoped_lock lock(ticking_); Clock::now() - ticked_ < kUrgentPollPeriod) return;
  tick();
}

void Heartbeat::tick() {
  const std::scoped_lock ticking(ticking_);
  const Clock::time_point now = Clock::now();
  // A long gap means that this process was not polling, or was suspended. It must not count as other ranks' silence.
  const Seconds elapsed = std::min<Seconds>(now - std::exchange(ticked_, now), 2 * beat_period_);
  const Activity::State activity = Activity::of_process();

  std::unique_lock lock(mutex_);
  if (now - beaten_ >= beat_period_) {
    beaten_ = now;
    ++own_.beat;
    own_.waiting = activity.waiting;
    own_.progress = activity.progress;
  }
  own_.stopping = own_.stopping || (stop_ != nullptr && *stop_);
  for (auto& [rank, peer] : peers_) peer.silence += elapsed;
  const std::string post = dump_json(fields_of(own_));
  lock.unlock();

  std::string error;
  try {
    if (channel_) hear(channel_->trade(post));
  } catch (const std::exception& trouble) {  // it may be transient; if it lasts, it shows as silence
    error = trouble.what();
  }

  lock.lock();
  channel_error_ = error;
  judge(elapsed);
}

void Heartbeat::hear(const Channel::Posts& posts) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [rank, text] : posts) {
    if (!peers_.contains(rank)) continue;
    Peer& peer = peers_.at(rank);
    peer.has_left = text.empty();
    if (peer.has_left || text == peer.text) continue;
    Post post;
    const nlohmann::json list = parse_json(text);
    std::apply([&, index = 0](auto&... field) mutable { (list.at(index++).get_to(field), ...); }, fields_of(post));
    peer = {.text = text, .post = std::move(post)};
    own_.stopping = own_.stopping || peer.post.stopping;
    if (!peer.post.failure.empty()) adopt_failure(peer.post.failure, peer.post.is_mistake);
  }
}

void Heartbeat::judge(Seconds elapsed) {
  bool all_wait = own_.waiting;
  std::uint64_t progress = own_.progress;
  for (const auto& [rank, peer] : peers_) {
    if (peer.silence > timeout_) return adopt_failure(describe_silence(rank, peer));
    all_wait = all_wait && peer.post.waiting && peer.silence < timeout_ / 2;  // a dead rank is no hang
    progress += peer.post.progress;
  }
  const bool has_moved = std::exchange(progress_, progress) != progress;
  stalled_ = launch_.rank == 0 && all_wait && !has_moved ? stalled_ + elapsed : 0s;
  if (stalled_ <= timeout_) return;
  adopt_failure(fmt::format("a collective hangs: every {} has been waiting for the others for {:g} s; {}",
                            peers_.empty() ? "GPU" : "rank", timeout_.count(),
                            peers_.empty() ? "start a rank for each GPU, or look for the cause with NCCL_DEBUG=INFO"
                                           : "check that all ranks make the same calls, and the network between them"));
}

std::string Heartbeat::describe_silence(int rank, const Peer& peer) const {
  const double seconds = timeout_.count();
  if (!channel_error_.empty())
    return fmt::format("rank {} was out of reach for {:g} s: {}", rank, seconds, channel_error_);
  if (peer.has_left) return fmt::format("rank {} has left the job; all ranks must make the same calls", rank);
  if (!peer.text.empty())
    return fmt::format("rank {} did not answer within {:g} s, so it has died or been stopped", rank, seconds);
  return describe_absence(fmt::format("rank {} of the {} that {} announced did not arrive {}", rank, launch_.world_size,
                                      launch_.name, channel_->where()),
                          timeout_);
}

void Heartbeat::adopt_failure(const std::string& message, bool is_mistake) {
  if (failure_) return;
  failure_ =
      is_mistake ? std::make_exception_ptr(ConfigError(message)) : std::make_exception_ptr(std::runtime_error(message));
  own_.failure = message;
  own_.is_mistake = is_mistake;
  has_news_ = true;
}

bool Heartbeat::all_peers(const std::function<bool(const Peer&)>& holds) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(peers_, [&](const auto& entry) { return holds(entry.second); });
}

void Heartbeat::change(const std::function<void()>& edit) {
  const std::scoped_lock lock(mutex_);
  edit();
  has_news_ = true;
  changed_.notify_one();
}

}  // namespace shoal::engine
