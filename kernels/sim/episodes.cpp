#include "kernels/sim/episodes.h"

#include "kernels/device/compiled.h"

namespace shoal::kernels {

template <class D>
void sum_episodes(Backend backend, const SumEpisodes& scan, EpisodeSums* sums) {
  D(backend).sum(scan.envs * scan.agents, scan, sums);
}

template void sum_episodes<CompiledDevice>(Backend, const SumEpisodes&, EpisodeSums*);

}  // namespace shoal::kernels
