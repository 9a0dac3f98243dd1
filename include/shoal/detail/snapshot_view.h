// A view for drawing: a copy of one environment's kept state, on the host, read with every index checked.
#pragma once

#include <shoal/detail/state_view.h>

namespace shoal::detail {

/// The first invalid read. It is recorded and not thrown, since SHOAL_FN helpers cannot throw.
struct Misread {
  static constexpr int kNoState = -1;  // the index was into a table, or the agents

  bool happened = false;
  int offset = kNoState, index = 0, size = 0;
};

class SnapshotView : public StateViewBase {
 public:
  using Int = int;
  static constexpr bool kAudits = true;

  /// `kept` is 1 for each word of `args.state` that is not scratch.
  SnapshotView(const SimArgs& args, const std::uint8_t* kept, Misread& misread)
      : StateViewBase(args), kept_(kept), misread_(&misread) {}

  SHOAL_FN bool in_range(Bound /*bound*/, int index, int size) const {
    return allow(index >= 0 && index < size, Misread::kNoState, index, size);
  }
  SHOAL_FN int load(int offset, int count, int index) const {
    const bool readable = index >= 0 && index < count && kept_[offset] != 0;
    return allow(readable, offset, index, count) ? args().state[offset + index] : 0;
  }

 private:
  SHOAL_FN bool allow(bool readable, int offset, int index, int size) const {
    if (!readable && !misread_->happened) *misread_ = {true, offset, index, size};
    return readable;
  }

  const std::uint8_t* kept_;
  Misread* misread_;
};

}  // namespace shoal::detail
