// An actor and its Q critics on batches of transitions: what DDPG and SAC share. A critic's inputs are the actor's, and
// if it is central the state and the other agents' actions. The agent's own action comes last, unless the critic has an
// output for each choice.
#pragma once

#include "engine/algorithms/joint_actions.h"
#include "kernels/nn/sequential.h"

namespace shoal::engine {

inline constexpr int kActorLoss = kernels::kSampleCount + 1;

/// The last columns of a critic's inputs, or of their gradient.
template <class T>
struct ActionColumns {
  T* matrix;
  int inputs, size;

  SHOAL_FN T& at(int row, int index) const { return matrix[row * kernels::padded(inputs) + inputs - size + index]; }
};

/// Takes the actor's action for a row of a chunk to where the critics see it.
struct ActionSink {
  ActionColumns<float> own;
  PolicyColumns columns = {};
  float* next = nullptr;  // the joint actions, where this is the next action of a joint batch
  int first = 0;

  SHOAL_FN void put(int row, int index, float value) const {
    if (own.size > 0) own.at(row, index) = value;
    if (next != nullptr)
      columns.of(next, first + row)[index] = columns.is_active(first + row, &JointTransition::next_frame) ? value : 0;
  }
};

struct PutStoredActions {
  kernels::Experience ring;
  const Transition* transitions;
  ActionColumns<float> actions;

  SHOAL_FN void operator()(int row) const {
    const std::ptrdiff_t sample = transitions[row].sample;
    if (sample < 0) return;
    encode_action(ring.actions + sample * ring.action_size, ring.action_size, ring.heads, nullptr,
                  [&](int i, float value) { actions.at(row, i) = value; });
  }
};

/// The agent's own place among the joint actions holds zeros.
struct PutOthersActions {
  PolicyColumns columns;
  const float* joint;
  int first;
  ActionColumns<float> inputs;

  SHOAL_FN void operator()(int row) const {
    const int agents = columns.ring.agents, own = columns.first_column[(first + row) % agents];
    const float* from = joint + std::size_t{1} * ((first + row) / agents) * columns.width;
    for (int i = 0; i < columns.width; ++i)
      inputs.at(row, i) = i >= own && i < own + columns.action_width() ? 0 : from[i];
  }
};

/// Keeps the least of the critics' outputs so far.
struct KeepLeastQ {
  int width, net;
  float* least;    // [row][width]
  int* least_net;  // [row], for the first output

  SHOAL_FN void operator()(int row, kernels::Outputs<float> q) const {
    if (net == kernels::kCritic || q[0] < least[row * width]) least_net[row] = net;
    for (int i = 0; i < width; ++i)
      least[row * width + i] = net == kernels::kCritic ? q[i] : shoal::min(least[row * width + i], q[i]);
  }
};

/// (Q(s, a) - y)^2 / 2, where y is the reward plus the discounted value of the next observation.
struct DifferentiateCriticLoss {
  const Transition* transitions;
  const float* next_values;
  int width;
  const int* choices;  // [sample], where the critic has an output for each; or null
  ValueFit* fits;      // [row], to add to; null for a second critic

  SHOAL_FN void operator()(int row, kernels::Outputs<float> q, kernels::LossSums<float>& sums) const {
    const Transition& drawn = transitions[row];
    const bool live = drawn.sample >= 0;
    const int taken = live && choices != nullptr ? choices[drawn.sample] : 0;
    const float target = drawn.reward + drawn.discount * next_values[row];
    const float error = live ? q[taken] - target : 0;
    for (int i = 0; i < width; ++i) q[i] = i == taken ? error : 0;
    sums.terms[kernels::kCriticTerm] += 0.5f * error * error;
    if (!live || fits == nullptr) return;
    sums.terms[kernels::kSampleCount] += 1;
    fits[row].add(error, target);
  }
};

/// Works on one shard's share of each batch.
template <kernels::Device D>
class QCritics {
 public:
  /// Some rows of the batch, and room to work on them.
  struct Chunk {
    std::vector<kernels::Sequential<D>> nets;  // the critics share their inputs
    kernels::Buffer<float> least_q;            // [row][a critic's outputs]
    kernels::Buffer<int> least_net;
    kernels::Buffer<float> scratch;  // [row][scratch_width]
    const Transition* transitions = nullptr;
    int first = 0, rows = 0;
  };

  /// `joint` is null unless the critics are central. The batch then holds whole environments.
  QCritics(kernels::Backend backend, Model& model, int batch_size, const JointActions<D>* joint)
      : device_(backend),
        model_(model),
        shape_(model.shape()),
        joint_(joint),
        batch_size_(batch_size),
        chunk_(kernels::round_up(device_.chunk_rows(batch_size, 1, shape_.largest),
                                 joint != nullptr ? joint->own().ring.agents : 1)),
        transitions_(backend, batch_size),
        fits_(backend, batch_size) {
    device_.prepare(model.parameters());
    device_.prepare(model.target());
    device_.reserve(shape_.workload(chunk_, kernels::divide_up(batch_size, chunk_)));
    const std::size_t rows = chunk_;
    const kernels::Capacity capacity{rows, rows};
    chunks_.resize(device_.workers());
    for (Chunk& chunk : chunks_) {
      const kernels::ChunkBuffers<D> of_actor(device_, shape_.nets[kernels::kActor].inputs, shape_.widest, capacity);
      const kernels::ChunkBuffers<D> of_critics(device_, critic().inputs, shape_.widest, capacity);
      for (const kernels::Net& net : shape_.nets)
        chunk.nets.emplace_back(device_, net, chunk.nets.empty() ? of_actor : of_critics, capacity);
      chunk.least_q = {backend, rows * critic().head.width()};
      chunk.least_net = {backend, rows};
      chunk.scratch = {backend, rows * scratch_width()};
    }
  }
  QCritics(const QCritics&) = delete;
  QCritics& operator=(const QCritics&) = delete;

  const D& device() const { return device_; }
  Model& model() const { return model_; }
  const TransitionDraws& draws() const { return draws_; }
  int scratch_width() const { return 3 * (shape_.heads.total + shape_.continuous_size) + 2; }

  /// Draws the batch for all that follows.
  void draw(const TransitionDraws& draws, Smoothing smoothing = {}) {
    draws_ = draws;
    draws_.is_joint = joint_ != nullptr;
    device_.for_each(batch_size_, DrawTransitions{draws_, transitions_.data()});
    if (joint_ != nullptr) joint_->gather(transitions_.data(), draws, smoothing);
  }

  /// `find_next_values(chunk)` returns [row] values of the next observations. The gradient is a sum over the
  /// transitions, followed by the loss terms.
  void critics_gradient(float* gradient, const auto& find_next_values) {
    sum_chunks({gradient, {critic().parameters.begin, shape_.parameters()}}, [&](Chunk& chunk, const auto& sums) {
      const float* next_values = find_next_values(chunk);
      gather_critic_inputs(chunk, false);
      const ActionColumns<float> actions = action_columns(chunk.nets[kernels::kCritic].inputs());
      if (actions.size > 0) device_.each(chunk.rows, PutStoredActions{draws_.ring, chunk.transitions, actions});
      for (int net = kernels::kCritic; net < shape_.net_count(); ++net) {
        const DifferentiateCriticLoss loss{chunk.transitions, next_values, critic().head.width(),
                                           actions.size > 0 ? nullptr : draws_.ring.actions,
                                           net == kernels::kCritic ? fits_.data() + chunk.first : nullptr};
        kernels::Sequential<D>& own = chunk.nets[net];
        device_.differentiate(own.forward({&model_.parameters(), chunk.rows}), chunk.rows, loss, own.output_gradient(),
                              sums);
        own.backward(&sums);
      }
    });
  }

  /// Calls `add_chunk(chunk, sums)`.
  void actor_gradient(float* gradient, const auto& add_chunk) {
    sum_chunks({gradient, shape_.nets[kernels::kActor].parameters}, add_chunk);
  }

  /// How well the first critic fitted its targets, over the batches since the last call.
  void take_fit(ValueFit* fit) const { device_.sum(batch_size_, TakeFit{fits_.data()}, fit); }

  // Within a chunk, at the transitions' observations, or at their next observations if `at_end`.

  kernels::OutputRows run_actor(Chunk& chunk, const kernels::Parameters& parameters, bool at_end) const {
    gather(chunk, kernels::kActor, at_end);
    return chunk.nets[kernels::kActor].forward({&parameters, chunk.rows});
  }

  /// Fills in all but the agent's own action, which the caller puts into the sink. With `at_end`, the others' actions
  /// are missing too, until the caller has done that and calls `share_next_actions`.
  ActionSink gather_critic_inputs(Chunk& chunk, bool at_end) const {
    gather(chunk, kernels::kCritic, at_end);
    const ActionColumns<float> own = action_columns(chunk.nets[kernels::kCritic].inputs());
    if (joint_ != nullptr && at_end) return {own, joint_->own(), joint_->next(), chunk.first};
    if (joint_ != nullptr) put_others_actions(chunk, joint_->stored());
    return {own};
  }
  void share_next_actions(Chunk& chunk) const {
    if (joint_ != nullptr) put_others_actions(chunk, joint_->next());
  }

  /// Runs all critics, and sets the chunk's `least_q` and `least_net`. Returns each net's outputs, which are used up.
  std::vector<kernels::OutputRows> find_least_q(Chunk& chunk, const kernels::Parameters& parameters) const {
    std::vector<kernels::OutputRows> outputs(shape_.net_count());
    for (int net = kernels::kCritic; net < shape_.net_count(); ++net) {
      outputs[net] = chunk.nets[net].forward({&parameters, chunk.rows});
      device_.each_output(outputs[net], chunk.rows,
                          KeepLeastQ{critic().head.width(), net, chunk.least_q.data(), chunk.least_net.data()});
    }
    return outputs;
  }

  template <class T>
  ActionColumns<T> action_columns(T* matrix) const {
    return {matrix, critic().inputs, shape_.critic_action_size()};
  }

 private:
  const kernels::Net& critic() const { return shape_.nets[kernels::kCritic]; }

  void sum_chunks(const kernels::Gradient& total, const auto& visit) {
    device_.sum_chunks(batch_size_, chunk_, total, [&](int worker, int first, int rows, const kernels::Gradient& sums) {
      Chunk& chunk = chunks_[worker];
      chunk.transitions = transitions_.data() + first;
      chunk.first = first;
      chunk.rows = rows;
      visit(chunk, sums);
    });
  }

  void gather(Chunk& chunk, int net, bool at_end) const {
    device_.gather(kernels::Inputs(shape_, net, model_.normalizer(), draws_.ring),
                   RowsOfTransitions{chunk.transitions, at_end}, chunk.rows, chunk.nets[net].inputs());
  }

  void put_others_actions(Chunk& chunk, const float* joint) const {
    const ActionColumns<float> inputs{chunk.nets[kernels::kCritic].inputs(), critic().inputs,
                                      shape_.joint_actions + shape_.critic_action_size()};
    device_.each(chunk.rows, PutOthersActions{joint_->own(), joint, chunk.first, inputs});
  }

  D device_;
  Model& model_;
  const kernels::NetworkShape& shape_;
  const JointActions<D>* joint_;
  int batch_size_, chunk_;
  TransitionDraws draws_{};
  kernels::Buffer<Transition> transitions_;
  kernels::Buffer<ValueFit> fits_;  // by index in the batch
  std::vector<Chunk> chunks_;       // by worker
};

}  // namespace shoal::engine
