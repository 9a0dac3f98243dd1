#include "kernels/sim/episodes.h"

#include "kernels/device/compiled.h"
#include "kernels/sim/matches.h"

namespace shoal::kernels {

template <class D>
void sum_episodes(Backend backend, const SumEpisodes& scan, EpisodeSums* sums) {
  D(backend).sum(scan.envs * scan.agents, scan, sums);
}

template void sum_episodes<CompiledDevice>(Backend, const SumEpisodes&, EpisodeSums*);
SHOAL_OFFER(sum_episodes)

template <class D>
void tally_games(Backend backend, const TallyGames& scan, Tally* tally) {
  D(backend).sum(divide_up(scan.env_steps, TallyGames::kRun), scan, tally);
}

template void tally_games<CompiledDevice>(Backend, const TallyGames&, Tally*);
SHOAL_OFFER(tally_games)

SHOAL_APPLIED(FoldRows<EndedEpisodes>)
SHOAL_APPLIED(FoldRows<PartialSums>)
SHOAL_APPLIED(SeatPlayers)
SHOAL_APPLIED(SettleMatches)

}  // namespace shoal::kernels
