#include "kernels/nn/packing.h"

#include <algorithm>

namespace shoal::kernels {

bool Packer::pack(const Experience& rollout, SequenceLists lists, int rows, int steps) {
  find_runs(rollout, lists, rows, steps);
  if (skipped_.empty()) return false;
  place_runs(steps);
  const int places = this->rows() * steps_;
  if (places >= rows * steps) return false;

  std::fill_n(lists.samples, places, -1);
  std::fill_n(lists.continues, places, 0);
  std::fill_n(lists.sequences, this->rows(), -1);
  for (const Run& run : runs_) {
    if (run.step == 0) lists.sequences[run.row] = run.sequence;
    for (int step = 0; step < run.length; ++step) {
      const int place = (run.step + step) * this->rows() + run.row;
      lists.samples[place] = run.first_sample + step * rollout.rows;
      lists.continues[place] = step + 1 < run.length ? 1 : 0;
    }
  }
  return true;
}

void Packer::find_runs(const Experience& rollout, SequenceLists lists, int rows, int steps) {
  runs_.clear();
  skipped_.clear();
  const auto matters = [&](int sample) {
    return rollout.active[sample] != 0 && has_choice(rollout.heads, rollout.mask(sample));
  };
  for (int row = 0; row < rows; ++row) {
    const auto sample_at = [&](int step) { return lists.samples[step * rows + row]; };
    for (int begin = 0, end = 0; begin < steps && sample_at(begin) >= 0; begin = end) {
      while (lists.continues[end++ * rows + row] != 0) continue;
      int kept = end;
      while (kept > begin && !matters(sample_at(kept - 1))) skipped_.push_back(sample_at(--kept));
      if (kept > begin) runs_.push_back({sample_at(begin), kept - begin, begin == 0 ? lists.sequences[row] : -1});
    }
  }
}

/// A run with a stored state must start a row. The others go to the shortest row, the longest of them first.
void Packer::place_runs(int steps) {
  const auto starts_row = [](const Run& run) { return run.sequence >= 0; };
  std::ranges::sort(runs_, std::greater{},
                    [&](const Run& run) { return std::tuple(starts_row(run), run.length, run.first_sample); });
  int total = 0;
  for (const Run& run : runs_) total += run.length;
  lengths_.assign(std::max<std::size_t>(std::ranges::count_if(runs_, starts_row), divide_up(total, steps)), 0);
  steps_ = 0;
  for (Run& run : runs_) {
    const auto shortest = std::ranges::min_element(lengths_);
    run.row = static_cast<int>(shortest - lengths_.begin());
    run.step = *shortest;
    steps_ = std::max(steps_, *shortest += run.length);
  }
}

}  // namespace shoal::kernels
