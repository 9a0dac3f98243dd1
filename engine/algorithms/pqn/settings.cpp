#include "engine/algorithms/pqn/settings.h"

namespace shoal::engine::pqn {
namespace {

std::shared_ptr<const LearnerSettings> read(const PolicyKeys& keys) {
  Settings pqn;
  read_common_keys(keys, 10, pqn);
  pqn.read_q_keys(keys, pqn.gamma, 0.65f, true);
  read_epoch_keys(keys.section, pqn.epochs, pqn.minibatches);
  return std::make_shared<Settings>(pqn);
}

}  // namespace

const Algorithm kPqn{.name = "pqn",
                     .set_defaults = &TeamQSettings::set_defaults,
                     .read = &read,
                     .unmet_need = &TeamQSettings::unmet_need,
                     .normalizes_hidden_layers = true,
                     .learns_as_team = true};

std::unique_ptr<Learner> Settings::make_learner(const LearnerContext& context) const {
  return SHOAL_DISPATCH(context.peers.backend, make_learner_on)(context, *this);
}

}  // namespace shoal::engine::pqn
