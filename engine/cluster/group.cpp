#include "engine/cluster/group.h"

#include <fmt/format.h>
#include <shoal/version.h>

#include <algorithm>
#include <set>

#include "engine/base/hash.h"
#include "engine/base/json.h"
#include "engine/cluster/nccl.h"
#include "engine/settings/settings.h"

namespace shoal::engine {
namespace {

using Transport = MachineSettings::Transport;

/// What a rank tells the others.
struct Introduction {
  std::string host;
  std::string gpu;  // GpuIdentity::memory; empty on the CPU
  std::int64_t card = 0;
  std::string why;  // the placement's message
  std::string nccl_problem;
  std::string nccl_id;
  std::map<std::string, std::string> config;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Introduction, host, gpu, card, why, nccl_problem, nccl_id, config)
};

std::map<std::string, std::string> what_must_agree(const Settings& settings) {
  std::map<std::string, std::string> keys = portable_keys(settings.resolved);
  keys["shoal's version"] = version();
  keys["distributed.transport"] = settings.resolved.find("distributed")->find("transport")->text;
  keys["the environment's tables"] = fmt::format("of hash {:x}", hash_values<int>(settings.environment->constants));
  for (const PolicySettings& policy : settings.policies) {
    keys["the order of the policies"] += policy.name + " ";
    for (const auto& set : policy.loaded)
      keys["policies." + policy.name + ".load"] += fmt::format("weights with hash {:x}", hash_of(*set));
  }
  for (const SavedOpponent& opponent : settings.league.saved) {
    for (const auto& [policy, weights] : opponent.weights)
      keys["the league's saved weights"] += fmt::format("{:x} ", hash_of(*weights));
  }
  return keys;
}

Introduction introduce(const Settings& settings, const Machine& machine, const Placement& placement, bool wants_nccl) {
  Introduction own;
  own.host = host_name();
  own.why = placement.message;
  own.config = what_must_agree(settings);
  const int ordinal = devices_of(placement).for_index(0);
  if (ordinal == DeviceList::kCpu) return own;
  const GpuIdentity identity = identify_gpu(machine, ordinal);
  own.gpu = identity.memory;
  own.card = identity.card;
  if (!wants_nccl) return own;
  own.nccl_problem = nccl_problem();
  if (placement.rank == 0 && own.nccl_problem.empty()) own.nccl_id = make_nccl_id();
  return own;
}

void expect_agreement(const std::vector<Introduction>& all) {
  for (std::size_t rank = 1; rank < all.size(); ++rank) {
    std::map<std::string, std::string> theirs = all[rank].config;
    for (const auto& [key, value] : all[0].config) {
      if (theirs[key] == value) continue;
      throw ConfigError(
          fmt::format("the ranks' configs differ: {} is {} on rank 0 and {} on rank {}; give all the same", key, value,
                      theirs[key].empty() ? "absent" : theirs[key], rank));
    }
    if (all[rank].gpu.empty() == all[0].gpu.empty()) continue;
    const std::size_t without = all[0].gpu.empty() ? 0 : rank;
    throw std::runtime_error(fmt::format("some ranks have a GPU, but rank {} on {} would run on the CPU: {}", without,
                                         all[without].host, all[without].why));
  }
}

std::vector<Introduction> meet(const Introduction& own, World& world) {
  std::vector<Introduction> all;
  for (const std::string& theirs : world.heartbeat().exchange(dump_json(own))) all.push_back(parse_json(theirs));
  expect_agreement(all);
  return all;
}

/// Why NCCL cannot join these ranks, or empty.
std::string why_not_nccl(const std::vector<Introduction>& all) {
  std::set<std::pair<std::string, std::int64_t>> cards;
  for (const Introduction& rank : all) {
    if (rank.gpu.empty()) return "the ranks run on the CPU";
    if (!rank.nccl_problem.empty()) return "NCCL is missing: " + rank.nccl_problem;
    if (!cards.emplace(rank.host, rank.card).second)
      return fmt::format("ranks on {} share a GPU, or have MIG slices of one, which NCCL refuses", rank.host);
  }
  return "";
}

}  // namespace

Machine survey_machine(const std::string& device) {
  const bool ask_cuda = parse_request(device).kind != Request::Kind::kCpu;
  Machine machine{ask_cuda ? kernels::cuda::probe() : kernels::cuda::Report{}, Variables::of_this_process()};
  machine.cpus = survey_cpus();
  if (machine.cuda.gpus.size() > 1) machine.nccl_problem = nccl_problem();
  return machine;
}

Group form_group(const Settings& settings, const Machine& machine, World& world) {
  const MachineSettings& requested = settings.machine;
  Group group{place(machine, requested.device, requested.threads), world.rank(), world.size()};
  if (!world.uses_mpi()) {
    if (requested.transport == Transport::kMpi) world.refuse("distributed.transport is mpi");
    if (group.placement.outcome == Placement::Outcome::kCpu)
      world.refuse("without MPI every rank needs a GPU (" + group.placement.message + ")");
  }

  const Introduction own = introduce(settings, machine, group.placement, requested.transport != Transport::kMpi);
  const std::vector<Introduction> all = meet(own, world);
  const std::string no_nccl = requested.transport == Transport::kMpi ? "as asked" : why_not_nccl(all);
  if (!world.uses_mpi() && !no_nccl.empty()) world.refuse(no_nccl);
  if (no_nccl.empty()) group.nccl_id = all[0].nccl_id;
  group.transport = no_nccl.empty() ? "NCCL" : own.gpu.empty() ? "MPI" : "MPI through host memory (" + no_nccl + ")";
  group.sharers = static_cast<int>(std::ranges::count_if(
      all, [&](const Introduction& rank) { return rank.host == own.host && rank.gpu == own.gpu; }));
  return group;
}

void expect_same_config(const Settings& settings, const Machine& machine, World& world) {
  meet(introduce(settings, machine, place(machine, settings.machine.device), false), world);
}

}  // namespace shoal::engine
