#include "engine/algorithms/ddpg/settings.h"
#include "engine/algorithms/ppo/settings.h"
#include "engine/algorithms/pqn/settings.h"
#include "engine/algorithms/q_learning/settings.h"
#include "engine/algorithms/sac/settings.h"

namespace shoal::engine {

const std::vector<Algorithm>& algorithms() {
  static const std::vector<Algorithm> all{
      ppo::kPpo,        ppo::kMappo,      ppo::kA2c,          //
      ddpg::kDdpg,      ddpg::kTd3,       ddpg::kMaddpg,      //
      sac::kSac,                                              //
      q_learning::kIql, q_learning::kVdn, q_learning::kQmix,  //
      pqn::kPqn,                                              //
  };
  return all;
}

}  // namespace shoal::engine
