// Leaves out of an actor's update the samples that cannot change it, and packs the rest densely. It reads a rollout on
// the host, so it serves the CPU alone.
//
// A sample gives the actor no gradient if its agent has left, or has only one legal action. Its hidden state still
// matters to later samples of the episode, so only such samples at the end of an episode or a sequence are left out.
#pragma once

#include <vector>

#include "kernels/nn/layered_rows.h"

namespace shoal::kernels {

class Packer {
 public:
  /// Rearranges `rows` sequences of `steps` into at most `rows` others. Returns false, and changes nothing, if that
  /// would save no work.
  bool pack(const Experience& rollout, SequenceLists lists, int rows, int steps);

  int rows() const { return static_cast<int>(lengths_.size()); }
  int steps() const { return steps_; }
  /// The samples that were left out.
  const std::vector<int>& skipped() const { return skipped_; }

 private:
  /// Consecutive samples of one episode.
  struct Run {
    int first_sample, length;
    int sequence;  // whose stored hidden state it starts from, or -1 for zeros
    int row = 0, step = 0;
  };

  void find_runs(const Experience& rollout, SequenceLists lists, int rows, int steps);
  void place_runs(int steps);

  std::vector<Run> runs_;
  std::vector<int> lengths_;  // by row
  std::vector<int> skipped_;
  int steps_ = 0;
};

}  // namespace shoal::kernels
