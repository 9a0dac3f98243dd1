#include "engine/algorithms/ddpg/settings.h"
#include "engine/algorithms/ppo/settings.h"

namespace shoal::engine {

const std::vector<Algorithm>& algorithms() {
  static const std::vector<Algorithm> all{
      ppo::kPpo,   ppo::kMappo, ppo::kA2c,  //
      ddpg::kDdpg, ddpg::kTd3,              //
  };
  return all;
}

}  // namespace shoal::engine
