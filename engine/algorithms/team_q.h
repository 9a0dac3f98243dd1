// A network of action values on batches of joint sequences: what Q-learning and PQN share.
#pragma once

#include "engine/algorithms/model.h"
#include "engine/algorithms/td_errors.h"
#include "kernels/nn/sequential.h"

namespace shoal::engine {

/// Works on one shard's share of each batch.
template <kernels::Device D>
class TeamQ {
 public:
  struct Load {
    int sequences, steps;
    bool has_successors;  // which targets need
    bool learns;
  };

  /// Some sequences of the batch, and room to work on them.
  struct Chunk {
    std::optional<kernels::Sequential<D>> net = {};
    kernels::Buffer<int> observations, entries, first_states;
    kernels::Buffer<std::uint8_t> continues;
    kernels::Buffer<float> target_q, taken, best, targets;
    kernels::Buffer<TdError> errors;
    JointSequences lists{};
    kernels::OutputRows outputs{};
    int first = 0;
  };

  TeamQ(kernels::Backend backend, Model& model, const kernels::Experience& ring, FirstStates states, Load load,
        TdOptions options)
      : device_(backend),
        model_(model),
        shape_(model.shape()),
        states_(states),
        load_(load),
        options_(options),
        team_size_(options.is_team ? ring.agents : 1),
        slots_(JointSequences::slots_for(load.steps, ring.frames.time_limit, load.has_successors)),
        chunk_(plan_chunk(ring.agents)),
        fits_(backend, load.learns ? std::size_t{1} * load.sequences * ring.agents / team_size_ : 0) {
    const std::size_t rows = std::size_t{1} * chunk_ * ring.agents, samples = rows * slots_;
    device_.prepare(model.parameters());
    device_.reserve(
        shape_.workload(static_cast<int>(samples), load.learns ? kernels::divide_up(load.sequences, chunk_) : 0));
    const kernels::Net& net = shape_.nets[kernels::kActor];
    const kernels::Capacity capacity{samples, load.learns ? rows : 0};
    chunks_.resize(device_.workers());
    for (Chunk& chunk : chunks_) {
      chunk.net.emplace(device_, net, kernels::ChunkBuffers<D>(device_, net.inputs, shape_.widest, capacity), capacity);
      chunk.observations = {backend, samples};
      chunk.continues = {backend, samples};
      chunk.entries = {backend, samples / ring.agents};
      chunk.first_states = {backend, rows};
      chunk.target_q = {backend, load.has_successors && load.learns ? samples * shape_.heads.total : 0};
      chunk.taken = {backend, samples};
      chunk.best = {backend, samples};
      chunk.targets = {backend, samples / team_size_};
      chunk.errors = {backend, samples / team_size_};
      chunk.lists = {ring,
                     chunk_,
                     load.steps,
                     slots_,
                     chunk.observations.data(),
                     chunk.continues.data(),
                     chunk.entries.data(),
                     chunk.first_states.data()};
    }
  }
  TeamQ(const TeamQ&) = delete;
  TeamQ& operator=(const TeamQ&) = delete;

  const D& device() const { return device_; }
  /// The most [slot][sequence] in a chunk.
  int most_joint_steps() const { return chunk_ * slots_; }

  /// Calls `visit(chunk)` for the sequences that `source(index)` starts.
  void for_chunks(const auto& source, const auto& visit) {
    device_.for_chunks(load_.sequences, chunk_,
                       [&](int worker, int first, int count) { visit(list(chunks_[worker], source, first, count)); });
  }
  /// Calls `visit(worker, chunk, sums)`. The gradient is a sum over the teams' steps, followed by the loss terms.
  void sum_chunks(const auto& source, float* gradient, const auto& visit) {
    device_.sum_chunks(load_.sequences, chunk_, {gradient, {0, shape_.parameters()}},
                       [&](int worker, int first, int count, const kernels::Gradient& sums) {
                         visit(worker, list(chunks_[worker], source, first, count), sums);
                       });
  }

  /// How well the network fitted its targets, over the batches since the last call.
  void take_fit(ValueFit* fit) const { device_.sum(static_cast<int>(fits_.size()), TakeFit{fits_.data()}, fit); }

  // Within a chunk, in this order.

  /// Sets the chunk's `taken` and `best`. `target` may be null.
  void find_values(Chunk& chunk, const kernels::Parameters* target) const {
    const JointSequences& lists = chunk.lists;
    kernels::Pass pass{target, lists.rows(), slots_, lists.continues, false};
    if (target != nullptr)
      device_.each_output(chunk.net->forward(pass), pass.size(),
                          KeepOutputs{chunk.target_q.data(), shape_.heads.total});
    pass.parameters = &model_.parameters();
    pass.is_for_gradient = load_.learns;
    chunk.outputs = chunk.net->forward(pass);
    device_.each_output(chunk.outputs, pass.size(),
                        PickValues{lists, target != nullptr ? chunk.target_q.data() : nullptr, options_.double_q,
                                   chunk.taken.data(), chunk.best.data()});
  }

  /// `rollout_targets` is [step][env], or null to keep the targets in the chunk.
  Teams teams(const Chunk& chunk, float* rollout_targets = nullptr) const {
    return {chunk.lists, team_size_, rollout_targets != nullptr ? rollout_targets : chunk.targets.data(),
            rollout_targets != nullptr};
  }
  TeamValues summed(const kernels::Buffer<float>& values) const { return {values.data(), team_size_}; }

  void find_targets(const Teams& teams, TeamValues best) const {
    device_.each(teams.count(), FindTargets{teams, best, options_});
  }
  void find_errors(const Chunk& chunk, const Teams& teams, TeamValues taken) const {
    ValueFit* fits = fits_.data() + chunk.first * (chunk.lists.ring.agents / team_size_);
    device_.each(teams.count(), FindErrors{teams, taken, chunk.errors.data(), fits});
  }

  void backward(Chunk& chunk, const float* grad_taken, const kernels::Gradient& sums) const {
    device_.differentiate(chunk.outputs, chunk.lists.rows() * slots_,
                          DifferentiateTdError{chunk.lists, team_size_, chunk.errors.data(), grad_taken},
                          chunk.net->output_gradient(), sums);
    chunk.net->backward(&sums);
  }

 private:
  /// In sequences. A step of a wide recurrence reads weights that outgrow a CPU's caches, and so takes more rows.
  int plan_chunk(int agents) const {
    const int rows = device_.chunk_rows(load_.sequences * agents, slots_, shape_.largest);
    const int fewest = D::kRunsOnHost && shape_.is_recurrent() ? std::min(shape_.widest / 40, 40) : 0;
    return std::min(kernels::divide_up(std::max(rows, fewest), agents), load_.sequences);
  }

  template <class Source>
  Chunk& list(Chunk& chunk, const Source& source, int first, int count) const {
    chunk.first = first;
    chunk.lists.count = count;
    const JointSequences& lists = chunk.lists;
    device_.each(lists.rows(), ListJointSequences<Source>{lists, states_, source, first});
    device_.gather(kernels::Inputs(shape_, kernels::kActor, model_.normalizer(), lists.ring),
                   kernels::RowsListed{lists.observations}, lists.rows() * slots_, chunk.net->inputs());
    const float* from = states_.values;
    for (const kernels::StateArrays& part : chunk.net->states()) {
      device_.each_value(
          lists.rows(), part.size,
          kernels::CopyState<kernels::RowsListed>{part.before, part.size, from, states_.size, {lists.first_states}});
      from += part.size;
    }
    return chunk;
  }

  D device_;
  Model& model_;
  const kernels::NetworkShape& shape_;
  FirstStates states_;
  Load load_;
  TdOptions options_;
  int team_size_, slots_, chunk_;
  kernels::Buffer<ValueFit> fits_;  // by team in the batch
  std::vector<Chunk> chunks_;       // by worker
};

}  // namespace shoal::engine
