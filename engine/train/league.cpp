#include "engine/train/league.h"

#include <fmt/format.h>

#include <numeric>

#include "kernels/device/cpu/cpu_queue.h"
#include "kernels/device/device.h"

namespace shoal::engine {
namespace {

/// Prioritized sampling weighs an opponent by (1 - p)^2, as in AlphaStar (Vinyals et al., 2019), plus this. Here p is
/// the return against it, scaled so that the pool spans [0, 1].
constexpr double kLeastPriority = 0.1;

Tally faded(const Tally& tally, double share) {
  return {tally.games * share, tally.decided * share, tally.returns * share, tally.margin * share,
          tally.stakes * share};
}

int learners_before(const Settings& settings, std::size_t policy) {
  return static_cast<int>(std::ranges::count_if(std::span(settings.policies).first(policy), &PolicySettings::learns));
}

}  // namespace

League::League(const Settings& settings, const Peers& peers, const std::deque<Shard>& shards,
               const std::uint32_t* first_step)
    : settings_(settings),
      league_(settings.league),
      backend_(peers.backend),
      shards_(shards),
      first_step_(first_step),
      snapshot_slots_(league_.snapshots > 0 ? league_.snapshots + 1 : 0),
      slots_(snapshot_slots_ + static_cast<int>(league_.saved.size())),
      learners_(learners_before(settings, settings.policies.size())),
      pool_(settings.policies.size()),
      odds_(backend_, static_cast<std::size_t>(learners_) * slots_),
      new_games_(backend_, odds_.size()),
      sum_games_(peers, learners_ * slots_),
      games_(odds_.size()),
      ratings_(snapshot_slots_ + 1) {
  for (int policy = 0; policy < std::ssize(pool_); ++policy) {
    for (int slot = 0; slot < snapshot_slots_ && settings.policies[policy].learns(); ++slot)
      pool_[policy].emplace_back(backend_, settings.policies[policy].architecture, slot);
    for (int slot = snapshot_slots_; slot < slots_; ++slot) {
      const auto& weights = league_.saved[slot - snapshot_slots_].weights;
      if (weights.contains(policy)) pool_[policy].emplace_back(backend_, weights.at(policy)->architecture, slot);
    }
    for (Opponent& opponent : pool_[policy]) {
      for (const Shard& shard : shards) opponent.stand_ins.emplace_back(shard, policy, opponent.model);
    }
  }
  for (const Shard& shard : shards) {
    Table& table = tables_.emplace_back();
    table.matches = {backend_, static_cast<std::size_t>(shard.envs().size())};
    table.pairings = {backend_, shard.terminated().size()};
    table.outcomes = {backend_, shard.terminated().size()};
    for (const AgentArrays& arrays : shard.agent_sets()) {
      table.stand_ins.emplace_back(backend_, arrays.rows * 2 * slots_);
      table.episode_weights.emplace_back(backend_, arrays.rewards.size());
    }
  }
}

void League::start() const {
  for (int policy = 0; policy < std::ssize(pool_); ++policy) {
    for (const Opponent& opponent : pool_[policy]) {
      if (opponent.slot >= snapshot_slots_)
        opponent.model.upload(*league_.saved[opponent.slot - snapshot_slots_].weights.at(policy));
    }
  }
}

void League::prepare(std::int64_t iterations, const std::vector<const Model*>& models) {
  snapshots_taken_ = snapshot_slots_ > 0 ? iterations / league_.snapshot_every + 1 : 0;
  if (snapshot_slots_ > 0 && iterations % league_.snapshot_every == 0) {
    const int slot = open_slots().front();
    for (std::size_t policy = 0; policy < pool_.size(); ++policy) {
      if (settings_.policies[policy].learns()) pool_[policy][slot].model.copy_from(*models[policy]);
    }
    for (int learner = 0; learner < learners_; ++learner) games_[learner * slots_ + slot] = {};
    ratings_[slot] = ratings_.back();
  }
  std::vector<float> odds;
  for (int learner = 0; learner < learners_; ++learner) std::ranges::copy(odds_of(learner), std::back_inserter(odds));
  odds_.upload(backend_, odds);
}

std::vector<int> League::open_slots() const {
  const int most = league_.sampling == LeagueSettings::Sampling::kLatest ? 1 : league_.snapshots;
  std::vector<int> slots;
  for (std::int64_t age = 1; age <= std::min<std::int64_t>(snapshots_taken_, most); ++age)
    slots.push_back(static_cast<int>((snapshots_taken_ - age) % snapshot_slots_));
  for (int slot = snapshot_slots_; slot < slots_; ++slot) slots.push_back(slot);
  return slots;
}

std::vector<float> League::odds_of(int learner) const {
  const std::span games = std::span(games_).subspan(static_cast<std::size_t>(learner) * slots_, slots_);
  const std::vector<int> open = open_slots();
  const auto mean_return = [&](int slot) { return games[slot].returns / games[slot].games; };
  double lowest = kInfinity, highest = -kInfinity;
  for (const int slot : open) {
    if (games[slot].games == 0) continue;
    lowest = std::min(lowest, mean_return(slot));
    highest = std::max(highest, mean_return(slot));
  }
  const bool is_prioritized = league_.sampling == LeagueSettings::Sampling::kPrioritized && highest > lowest;
  std::vector<double> weights(slots_);
  for (const int slot : open) {
    const double shortfall =
        is_prioritized && games[slot].games > 0 ? (highest - mean_return(slot)) / (highest - lowest) : 1;
    weights[slot] = shortfall * shortfall + kLeastPriority;
  }
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  std::vector<float> odds(slots_);
  std::ranges::transform(weights, odds.begin(), [&](double sum) { return static_cast<float>(sum / weights.back()); });
  return odds;
}

kernels::Sides League::sides_at(int shard, int step) const {
  kernels::Sides sides{};
  for (const auto& [policy, slots] : league_.sides) {
    const AgentArrays& arrays = shards_[shard].agent_sets()[policy];
    const std::size_t sample = step * arrays.rows + slots.begin, row = arrays.frame(step) * arrays.rows + slots.begin;
    sides.of[sides.count++] = {
        .agents = slots.size(),
        .stride = arrays.agent_set.agents,
        .learner = settings_.policies[policy].learns() ? learners_before(settings_, policy) : -1,
        .policy_sides = static_cast<int>(std::ranges::count(league_.sides, policy, &Side::policy)),
        .rewards = arrays.rewards.data() + sample,
        .active = arrays.active.data() + row,
        .deciding = arrays.agent_set.takes_turns ? arrays.deciding.data() + row : nullptr,
        .episode_weights = tables_[shard].episode_weights[policy].data() + sample,
        .stand_ins = tables_[shard].stand_ins[policy].data() + slots.begin};
  }
  return sides;
}

void League::seat(int shard, int step) const {
  for (const kernels::Buffer<std::uint8_t>& flags : tables_[shard].stand_ins) flags.zero(backend_);
  kernels::apply(backend_, kernels::SeatPlayers{.sides = sides_at(shard, step),
                                                .matches = tables_[shard].matches.data(),
                                                .opponents = slots_,
                                                .snapshots = snapshot_slots_,
                                                .odds = odds_.data(),
                                                .self_play = league_.self_play,
                                                .seed = settings_.seed,
                                                .first_env = shards_[shard].envs().begin,
                                                .first_step = first_step_,
                                                .step = step,
                                                .count = shards_[shard].envs().size()});
}

void League::act(int shard, int policy, const kernels::ActBatch& batch) const {
  const std::size_t rows = batch.rows();
  const auto count = static_cast<int>(pool_[policy].size());
  const auto play = [&](int index) {
    const Opponent& opponent = pool_[policy][index];
    const std::uint8_t* playing = tables_[shard].stand_ins[policy].data() + rows * 2 * opponent.slot;
    opponent.stand_ins[shard].act(batch, playing, playing + rows);
  };
  // In a large pool, an opponent has too few rows to share among the CPU's threads, so each takes whole opponents.
  if (backend_.is_gpu() || std::ssize(open_slots()) < 2L * kernels::cpu::threads_of(backend_))
    return backend_.queue.share_launches(count, play);
  kernels::cpu::parallel_for(kernels::cpu::threads_of(backend_), count, [&](int index, int) { play(index); });
}

void League::settle(int shard, int step) const {
  const Shard& own = shards_[shard];
  const std::size_t first = static_cast<std::size_t>(step) * own.envs().size();
  kernels::apply(backend_, kernels::SettleMatches{.sides = sides_at(shard, step),
                                                  .matches = tables_[shard].matches.data(),
                                                  .opponents = slots_,
                                                  .terminated = own.terminated().data() + first,
                                                  .truncated = own.truncated().data() + first,
                                                  .pairings = tables_[shard].pairings.data() + first,
                                                  .outcomes = tables_[shard].outcomes.data() + first,
                                                  .count = own.envs().size()});
}

void League::tally() const {
  sum_games_(new_games_.data(), [&](int shard, Tally* tallies) {
    const Table& table = tables_[shard];
    backend_.queue.share_launches(learners_ * slots_, [&](int pairing) {
      const kernels::TallyGames scan{table.pairings.data(), table.outcomes.data(),
                                     static_cast<int>(table.pairings.size()), pairing};
      SHOAL_DISPATCH(backend_, kernels::tally_games)(backend_, scan, tallies + pairing);
    });
  });
}

std::optional<double> League::finish_iteration() {
  const std::vector<Tally> fresh = new_games_.download(backend_);
  const double kept = league_.snapshot_every / (league_.snapshot_every + 1.0);
  for (std::size_t pairing = 0; pairing < games_.size(); ++pairing)
    games_[pairing] = kernels::add_sums(faded(games_[pairing], kept), fresh[pairing]);
  if (snapshot_slots_ == 0) return {};

  std::vector<Tally> games;
  std::vector<double> ratings;
  for (const int slot : open_slots()) {
    if (slot >= snapshot_slots_) break;
    Tally& total = games.emplace_back();
    for (int learner = 0; learner < learners_; ++learner)
      total = kernels::add_sums(total, games_[learner * slots_ + slot]);
    ratings.push_back(ratings_[slot]);
  }
  return ratings_.back() = rating_against(games, ratings);
}

void League::add_to(StateDict& state_dict) {
  for (std::size_t policy = 0; policy < pool_.size(); ++policy) {
    for (const Opponent& opponent : pool_[policy]) {
      const std::string name = fmt::format("league.{}.{}", opponent.slot, settings_.policies[policy].name);
      opponent.model.add_to(state_dict, name);
      for (std::size_t shard = 0; shard < shards_.size(); ++shard)
        state_dict.add_per_env(name + ".hidden_state", opponent.stand_ins[shard].hidden_state(), shards_[shard].envs());
    }
  }
  for (std::size_t shard = 0; shard < shards_.size(); ++shard) {
    state_dict.add_per_env("league.matches", reinterpret_cast<int*>(tables_[shard].matches.data()),
                           shards_[shard].envs(), 1, sizeof(kernels::Match) / sizeof(int));
  }
  state_dict.add_from_host("league.games",
                           {reinterpret_cast<double*>(games_.data()), games_.size() * kernels::kTerms<Tally>});
  state_dict.add_from_host("league.ratings", ratings_);
}

void League::refresh() const {
  for (const std::deque<Opponent>& opponents : pool_) {
    for (const Opponent& opponent : opponents) opponent.model.refresh();
  }
}

}  // namespace shoal::engine
