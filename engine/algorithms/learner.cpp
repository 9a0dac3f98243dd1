#include "engine/algorithms/learner.h"

namespace shoal::engine {

using namespace kernels;

Optimizer::Optimizer(const LearnerContext& context, const AdamSettings& settings, IndexRange parameters, int split)
    : peers_(context.peers),
      model_(context.model),
      settings_(settings),
      range_(parameters),
      split_(split),
      schedule_(peers_.backend, 1),
      gradient_(peers_.backend, parameters.size() + kLossTerms),
      first_moment_(peers_.backend, parameters.size()),
      second_moment_(peers_.backend, parameters.size()),
      sum_gradients_(peers_, static_cast<int>(gradient_.size())) {}

void Optimizer::prepare(float learning_rate, std::int64_t updates_done) {
  learning_rate_ = learning_rate;
  schedule_.upload(peers_.backend, AdamSchedule{learning_rate, static_cast<float>(updates_done)});
}

void Optimizer::step(int update, UpdateSums& sums, const std::function<void(int, float*)>& write) const {
  peers_.stages.enter(kGradient);
  sum_gradients_(gradient_.data(), write);
  peers_.stages.enter(kOptimizer);
  for (const IndexRange part : {IndexRange{0, split_}, IndexRange{split_, range_.size()}}) {
    if (part.size() == 0) continue;
    const AdamStep step{.size = part.size(),
                        .parameters = model_.parameters().values + range_.begin + part.begin,
                        .gradient = gradient_.data() + part.begin,
                        .first_moment = first_moment_.data() + part.begin,
                        .second_moment = second_moment_.data() + part.begin,
                        .options = settings_.options,
                        .schedule = schedule_.data(),
                        .update = update,
                        .sums = &sums,
                        .loss_terms = gradient_.data() + range_.size()};
    SHOAL_DISPATCH(peers_.backend, take_adam_step)(peers_.backend, step, model_.parameters());
  }
}

void Optimizer::add_to(StateDict& state_dict, const std::string& name) const {
  state_dict.add_parameters(name + ".first_moment", first_moment_.data(), model_.shape().table, range_);
  state_dict.add_parameters(name + ".second_moment", second_moment_.data(), model_.shape().table, range_);
}

InputStatistics::InputStatistics(const LearnerContext& context)
    : context_(context),
      size_(context.model.normalized_inputs()),
      sums_(context.peers.backend, size_),
      sum_shards_(context.peers, size_) {
  int most_samples = 0;
  for (const Actor& actor : context.actors) most_samples = std::max(most_samples, actor.experience().sample_count());
  const NetworkShape& shape = context.model.shape();
  sum_columns_ = SHOAL_DISPATCH(context.peers.backend, make_column_sums)(
      context.peers.backend, most_samples, std::max(shape.observation_size, shape.state_size));
}

void InputStatistics::update() const {
  const NetworkShape& shape = context_.model.shape();
  if (!shape.normalize_observations) return;
  context_.peers.stages.enter(kOtherWork);
  const Normalizer normalizer = context_.model.normalizer();
  sum_shards_(sums_.data(), [&](int shard, ShiftedSums* part) {
    const Actor& actor = context_.actors[shard];
    const Experience& rollout = actor.experience();
    const int observed = shape.observation_size;
    const std::uint8_t* active = actor.has_inactive() ? rollout.active : nullptr;
    sum_columns_({rollout.sample_count(), observed, rollout.observations, active}, normalizer.mean, part);
    if (shape.state_size == 0) return;
    sum_columns_({rollout.sample_count() / rollout.agents, shape.state_size, rollout.states},
                 normalizer.mean + observed, part + observed);
  });
  // Layers that share weights among pixels or entities need the same scale for all of them.
  const Image image = shape.image();
  const std::vector<EntitySet> pixels{{.count = image.pixels(), .size = image.channels}};
  for (const EntitySet& set : shape.entity_sets.empty() && shape.reads(LayerKind::kImage) ? pixels : shape.entity_sets)
    kernels::apply(context_.peers.backend, PoolSums{sums_.data(), set});
  kernels::apply(context_.peers.backend, NormalizerUpdate{sums_.data(), context_.model.moments(), normalizer, size_});
}

}  // namespace shoal::engine
