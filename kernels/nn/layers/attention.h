// Multi-head attention (Vaswani et al., 2017) of an agent over the entities that it observes.
//
// The tokens are the agent itself, made of the observed values that belong to no entity, and each entity that is
// present. The agent, and each set of entities, has a dense layer with ReLU that embeds its tokens. The agent's token
// is the only query. The outputs are that token and the result of its attention, so their number does not depend on the
// entities'.
#pragma once

#include "kernels/nn/layers/dense.h"
#include "kernels/nn/layers/runs.h"

namespace shoal::kernels {

/// A matrix of tokens is [set][sample][entity], so that each set's product is dense. The agents themselves are set 0.
struct AttentionArrays {
  /// Calls `visit(token, is_present)`.
  SHOAL_FN void for_tokens(int sample, const auto& visit) const {
    const float* observed = x + std::ptrdiff_t{sample} * input_stride;
    visit(sample, true);
    for (int index = 0, first = samples; index < set_count; first += samples * sets[index++].count) {
      const EntitySet& set = sets[index];
      for (int entity = 0; entity < set.count; ++entity)
        visit(first + sample * set.count + entity,
              set.presence < 0 || observed[set.first + entity * set.size + set.presence] != 0);
    }
  }

  SHOAL_FN int head_size() const { return size / heads; }
  SHOAL_FN float scale() const { return 1 / shoal::sqrt(to_float(head_size())); }
  SHOAL_FN float* part(float* matrix, std::ptrdiff_t row, int stride, int head) const {
    return matrix + row * stride + std::ptrdiff_t{head} * head_size();
  }
  SHOAL_FN float* key(int token, int head) const { return part(keys_and_values, token, 2 * size, head); }
  SHOAL_FN float* value(int token, int head) const { return key(token, head) + size; }
  SHOAL_FN float& weight(std::ptrdiff_t token, int head) const { return weights[token * heads + head]; }
  /// Of the layer's outputs, or of their gradient.
  SHOAL_FN float* attended(float* outputs, int sample, int head) const {
    return part(outputs, sample, output_stride, head) + size;
  }

  SHOAL_FN float dot(const float* a, const float* b) const {
    float sum = 0;
    for (int i = 0; i < head_size(); ++i) sum += a[i] * b[i];
    return sum;
  }

  int samples, size, heads, input_stride, output_stride;
  int set_count;
  EntitySet sets[detail::kMaxEntitySets];
  const float* x;
  float* queries;          // [sample][size]
  float* keys_and_values;  // [token][2 * size]
  float* weights;          // [token][head]
  float* y;
};

/// An index is one head of one sample.
struct Attend : AttentionArrays {
  SHOAL_FN void operator()(int index) const {
    const int sample = index / heads, head = index % heads;
    const float* query = part(queries, sample, size, head);
    float highest = -kInfinity, total = 0;
    for_tokens(sample, [&](int token, bool is_present) {
      if (is_present) highest = shoal::max(highest, weight(token, head) = dot(query, key(token, head)) * scale());
    });
    for_tokens(sample, [&](int token, bool is_present) {
      total += weight(token, head) = is_present ? fast_exp(weight(token, head) - highest) : 0;
    });
    float* result = attended(y, sample, head);
    for (int i = 0; i < head_size(); ++i) result[i] = 0;
    for_tokens(sample, [&](int token, bool) {
      const float share = weight(token, head) /= total;
      const float* own = value(token, head);
      for (int i = 0; i < head_size(); ++i) result[i] += share * own[i];
    });
  }
};

/// Replaces the keys and the values by their gradients.
struct AttendBackward : AttentionArrays {
  float *grad_y, *grad_queries;

  SHOAL_FN void operator()(int index) const {
    const int sample = index / heads, head = index % heads;
    const float *query = part(queries, sample, size, head), *grad_result = attended(grad_y, sample, head);
    float* grad_query = part(grad_queries, sample, size, head);
    const float mean = dot(grad_result, attended(y, sample, head));
    for (int i = 0; i < head_size(); ++i) grad_query[i] = 0;
    for_tokens(sample, [&](int token, bool) {
      float *own_key = key(token, head), *own_value = value(token, head);
      const float share = weight(token, head), grad_score = share * (dot(grad_result, own_value) - mean) * scale();
      for (int i = 0; i < head_size(); ++i) {
        grad_query[i] += grad_score * own_key[i];
        own_key[i] = grad_score * query[i];
        own_value[i] = share * grad_result[i];
      }
    });
  }
};

/// The agent's token also gives the query, and is an output itself.
struct AddOwnGradients {
  float* grad_tokens;
  const float *through_query, *grad_y;
  std::ptrdiff_t size, output_stride;

  template <class F>
  SHOAL_FN void operator()(int sample, int column, F /*lanes*/) const {
    const std::ptrdiff_t own = sample * size + column;
    store(grad_tokens + own, load<F>(grad_tokens + own) + load<F>(through_query + own) +
                                 load<F>(grad_y + sample * output_stride + column));
  }
};

template <Device D>
class Attention final : public Layer<D> {
 public:
  static LayerKind kind() {
    const auto declare = [](LayerShape& shape, ParameterTable& table) {
      const int size = shape.spec.options[0];
      int own_values = shape.inputs - shape.passed;
      for (const EntitySet& set : shape.entity_sets) {
        own_values -= set.count * set.size;
        shape.positions += set.count;
      }
      if (size % shape.spec.options[1] != 0) shape.fault = "an attention layer whose size is no multiple of its heads";
      shape.scratch = std::int64_t{2} * size * shape.positions;
      shape.outputs = 2 * size + shape.passed;
      shape.linears = {table.add_linear(size, size, 1, "_query"), table.add_linear(size, 2 * size, 1, "_key_value"),
                       table.add_linear(std::max(own_values, 1), size, std::sqrt(2.0), "_self")};
      for (int index = 0; const EntitySet& set : shape.entity_sets)
        shape.linears.push_back(table.add_linear(set.size, size, std::sqrt(2.0), "_set" + std::to_string(index++)));
    };
    return {.name = "attention",
            .options = {{"size", 0, kRowPadding}, {"heads", 4}},
            .declare = declare,
            .reads = LayerKind::kEntities};
  }

  Attention(const D& device, const LayerShape& shape, Capacity capacity)
      : Layer<D>(device, shape, capacity),
        size_(shape.spec.options[0]),
        heads_(shape.spec.options[1]),
        tokens_(device.backend(), capacity.samples * shape.positions * size_),
        keys_and_values_(device.backend(), 2 * tokens_.size()),
        queries_(device.backend(), capacity.samples * size_),
        weights_(device.backend(), capacity.samples * shape.positions * heads_),
        grad_tokens_(device.backend(), capacity.learned_rows > 0 ? tokens_.size() : 0),
        grad_queries_(device.backend(), capacity.learned_rows > 0 ? queries_.size() : 0) {
    for (std::size_t set = 0; set <= shape.entity_sets.size(); ++set)
      values_.emplace_back(device.backend(), capacity.samples * count_of(set) * embedding(set).stride());
  }

  void forward(const Pass& pass, const float* x) override {
    const D& device = this->device_;
    const LayerShape& shape = this->shape_;
    split_observations(pass.size(), x);
    for_sets(pass, [&](std::size_t set, const Pass& own, std::size_t first) {
      dense_forward(device, own, embedding(set), Activation::kRelu, values_[set].data(), tokens_.data() + first);
    });
    dense_forward(device, pass, shape.linears[kQuery], Activation::kLinear, tokens_.data(), queries_.data());
    dense_forward(device, by_token(pass), shape.linears[kKeyAndValue], Activation::kLinear, tokens_.data(),
                  keys_and_values_.data());
    device.each(pass.size() * heads_, Attend{arrays(pass, x)});
    copy_runs(device, pass.size(), {{this->y(), padded(shape.outputs)}, {tokens_.data(), size_}, size_});
    pass_by(device, shape, pass.size(), x, this->y());
  }

  /// This layer stands first, so nothing needs the observation's gradient, and it is left at 0.
  void backward(const Pass& pass, const float* x, float* grad_y, float* grad_x, const Gradient* gradient) override {
    const D& device = this->device_;
    const LayerShape& shape = this->shape_;
    if (grad_x != nullptr) pass_back(device, shape, pass.size(), grad_y, grad_x);
    if (gradient == nullptr) return;
    device.each(pass.size() * heads_, AttendBackward{arrays(pass, x), grad_y, grad_queries_.data()});
    dense_backward(device, by_token(pass), shape.linears[kKeyAndValue], Activation::kLinear, tokens_.data(),
                   keys_and_values_.data(), keys_and_values_.data(), grad_tokens_.data(), gradient);
    float* through_query = queries_.data();  // which have served
    dense_backward(device, pass, shape.linears[kQuery], Activation::kLinear, tokens_.data(), queries_.data(),
                   grad_queries_.data(), through_query, gradient);
    device.each_value(pass.size(), size_,
                      AddOwnGradients{grad_tokens_.data(), through_query, grad_y, size_, padded(shape.outputs)});
    for_sets(pass, [&](std::size_t set, const Pass& own, std::size_t first) {
      dense_backward(device, own, embedding(set), Activation::kRelu, values_[set].data(), tokens_.data() + first,
                     grad_tokens_.data() + first, nullptr, gradient);
    });
  }

 private:
  enum Linears { kQuery, kKeyAndValue, kFirstEmbedding };

  const Linear& embedding(std::size_t set) const { return this->shape_.linears[kFirstEmbedding + set]; }
  int count_of(std::size_t set) const { return set == 0 ? 1 : this->shape_.entity_sets[set - 1].count; }
  Pass by_token(const Pass& pass) const { return {pass.parameters, pass.size() * this->shape_.positions}; }

  /// Calls `visit(set, a pass over its tokens, the offset of their first value)`.
  void for_sets(const Pass& pass, const auto& visit) const {
    for (std::size_t set = 0, first = 0; set < values_.size(); ++set) {
      const int rows = pass.size() * count_of(set);
      if (rows > 0) visit(set, Pass{pass.parameters, rows}, first);
      first += static_cast<std::size_t>(rows) * size_;
    }
  }

  void split_observations(int samples, const float* x) const {
    const LayerShape& shape = this->shape_;
    int read = 0, own_values = 0;
    const auto take_own = [&](int end) {
      copy_runs(
          this->device_, samples,
          {{values_[0].data() + own_values, embedding(0).stride()}, {x + read, padded(shape.inputs)}, end - read});
      own_values += end - read;
    };
    for (std::size_t index = 1; const EntitySet& set : shape.entity_sets) {
      take_own(set.first);
      copy_runs(this->device_, samples,
                {{values_[index++].data(), set.count * padded(set.size), padded(set.size)},
                 {x + set.first, padded(shape.inputs), set.size},
                 set.size,
                 set.count});
      read = set.first + set.count * set.size;
    }
    take_own(shape.inputs - shape.passed);
  }

  AttentionArrays arrays(const Pass& pass, const float* x) const {
    const LayerShape& shape = this->shape_;
    AttentionArrays all{.samples = pass.size(),
                        .size = size_,
                        .heads = heads_,
                        .input_stride = padded(shape.inputs),
                        .output_stride = padded(shape.outputs),
                        .set_count = static_cast<int>(shape.entity_sets.size()),
                        .sets = {},
                        .x = x,
                        .queries = queries_.data(),
                        .keys_and_values = keys_and_values_.data(),
                        .weights = weights_.data(),
                        .y = this->y()};
    std::copy(shape.entity_sets.begin(), shape.entity_sets.end(), all.sets);
    return all;
  }

  int size_, heads_;
  std::vector<Buffer<float>> values_;  // by set, [sample][entity][padded(its size)]
  Buffer<float> tokens_, keys_and_values_, queries_, weights_, grad_tokens_, grad_queries_;
};

}  // namespace shoal::kernels
