#include "distributed/group.h"

#include <fmt/format.h>
#include <shoal/version.h>

#include <algorithm>
#include <set>

#include "config/portable_keys.h"
#include "distributed/folder_exchange.h"
#include "distributed/nccl.h"
#include "run/hash.h"
#include "run/json.h"

namespace shoal::distributed {
namespace {

using devices::host_name;
using Json = nlohmann::json;
using Transport = config::MachineSettings::Transport;

/// What a rank tells the others.
struct Introduction {
  std::string problem;
  bool is_mistake = false;
  std::string host;
  std::string gpu;  // its UUID; empty on the CPU
  std::string why;  // it runs where it does
  std::string nccl_problem;
  std::string nccl_id;
  std::map<std::string, std::string> config;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Introduction, problem, is_mistake, host, gpu, why, nccl_problem, nccl_id, config)
};

std::map<std::string, std::string> what_must_agree(const config::Settings& settings) {
  std::map<std::string, std::string> keys = config::portable_keys(settings.resolved);
  keys["shoal's version"] = version();
  keys["distributed.transport"] = settings.resolved.find("distributed")->find("transport")->text;
  keys["the environment's tables"] =
      fmt::format("of hash {:x}", run::hash_values<int>(settings.environment->constants));
  for (const config::PolicySettings& policy : settings.policies) {
    keys["the order of the policies"] += policy.name + " ";
    if (!policy.loaded) continue;
    keys["policies." + policy.name + ".load"] = fmt::format("weights with hash {:x}", learn::hash_of(*policy.loaded));
  }
  return keys;
}

Introduction introduce(const config::Settings& settings, const Placement& placement, const std::exception_ptr& problem,
                       bool wants_nccl) {
  Introduction own;
  own.host = host_name();
  own.why = placement.message;
  own.config = what_must_agree(settings);
  try {
    if (problem) std::rethrow_exception(problem);
    const int ordinal = devices::devices_of(placement).for_index(0);
    if (ordinal == devices::DeviceList::kCpu) return own;
    own.gpu = placement.reported[ordinal].uuid;
    if (!wants_nccl) return own;
    own.nccl_problem = nccl_problem();
    if (placement.rank == 0 && own.nccl_problem.empty()) own.nccl_id = make_nccl_id();
  } catch (const std::exception& error) {
    own.problem = error.what();
    own.is_mistake = dynamic_cast<const ConfigError*>(&error) != nullptr;
  }
  return own;
}

void expect_agreement(const std::vector<Introduction>& all) {
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    if (all[rank].problem.empty()) continue;
    const std::string message = fmt::format("rank {} on {} cannot start: {}", rank, all[rank].host, all[rank].problem);
    all[rank].is_mistake ? throw ConfigError(message) : throw std::runtime_error(message);
  }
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

std::vector<Introduction> meet(const Introduction& own,
                               const std::function<std::vector<std::string>(const std::string&)>& exchange) {
  std::vector<Introduction> all;
  for (const std::string& theirs : exchange(Json(own).dump(-1, ' ', false, Json::error_handler_t::replace))) {
    all.push_back(run::parse_json(theirs));
  }
  expect_agreement(all);
  return all;
}

/// Why NCCL cannot join these ranks, or empty.
std::string why_not_nccl(const std::vector<Introduction>& all) {
  std::set<std::pair<std::string, std::string>> gpus;
  for (const Introduction& rank : all) {
    if (rank.gpu.empty()) return "the ranks run on the CPU";
    if (!rank.nccl_problem.empty()) return "NCCL is missing: " + rank.nccl_problem;
    if (!gpus.emplace(rank.host, rank.gpu).second)
      return fmt::format("ranks on {} share a GPU, which NCCL refuses", rank.host);
  }
  return "";
}

[[noreturn]] void refuse_group(const devices::Launch& launch, const std::string& no_mpi, const std::string& no_nccl) {
  throw std::runtime_error(fmt::format(
      "{} started {} ranks, which cannot form a group: {}, and {}; to run alone, set distributed.transport=none",
      launch.name, launch.world_size, no_mpi, no_nccl));
}

/// Returns why not, or empty.
std::string try_mpi(const config::MachineSettings& settings, devices::Launch& launch, Group& group) {
  if (settings.transport == Transport::kNccl) return "distributed.transport is nccl";
  if (std::string problem = mpi_problem(launch); !problem.empty()) return problem;
  std::unique_ptr<MpiWorld> mpi = MpiWorld::join(settings.timeout);
  if (!launch.size_unknown && mpi->size() != launch.world_size) {
    return fmt::format("MPI counts {} (use the launcher of the MPI that shoal was built with)", mpi->size());
  }
  if (launch.size_unknown || launch.kind == devices::Launch::Kind::kPmi) {
    const std::vector<std::string> hosts = mpi->exchange(host_name());
    launch.local_rank = static_cast<int>(std::count(hosts.begin(), hosts.begin() + mpi->rank(), host_name()));
    launch.local_size = static_cast<int>(std::ranges::count(hosts, host_name()));
  }
  launch.rank = mpi->rank();
  launch.world_size = mpi->size();
  launch.size_unknown = false;
  group.mpi = std::move(mpi);
  return "";
}

}  // namespace

Group join_group(const config::Settings& settings, devices::Machine& machine,
                 const std::filesystem::path& meeting_folder, const std::exception_ptr& problem) {
  const config::MachineSettings& wishes = settings.machine;
  devices::Launch& launch = machine.launch;
  Group group;
  const std::string no_mpi = try_mpi(wishes, launch, group);
  group.placement = devices::place(machine, wishes.device, wishes.threads);
  group.rank = launch.rank;
  group.size = launch.world_size;
  if (!group.mpi) {
    if (wishes.transport == Transport::kMpi) refuse_group(launch, no_mpi, "distributed.transport is mpi");
    if (launch.size_unknown) refuse_group(launch, no_mpi, "only MPI can count them");
    if (group.placement.outcome == Placement::Outcome::kCpu) {
      refuse_group(launch, no_mpi, "without MPI every rank needs a GPU (" + group.placement.message + ")");
    }
  }

  const Introduction own = introduce(settings, group.placement, problem, wishes.transport != Transport::kMpi);
  const std::vector<Introduction> all = meet(own, [&](const std::string& text) {
    return group.mpi ? group.mpi->exchange(text)
                     : exchange_through_folder(meeting_folder, launch, text, wishes.timeout);
  });

  const std::string no_nccl = wishes.transport == Transport::kMpi ? "as asked" : why_not_nccl(all);
  if (!group.mpi && !no_nccl.empty()) refuse_group(launch, no_mpi, no_nccl);
  if (no_nccl.empty()) group.nccl_id = all[0].nccl_id;
  group.transport = no_nccl.empty() ? "NCCL" : own.gpu.empty() ? "MPI" : "MPI through host memory (" + no_nccl + ")";
  group.sharers = static_cast<int>(std::ranges::count_if(
      all, [&](const Introduction& rank) { return rank.host == own.host && rank.gpu == own.gpu; }));
  return group;
}

void meet_once(const config::Settings& settings, const devices::Machine& machine,
               const std::filesystem::path& meeting_folder, const std::exception_ptr& problem) {
  const Placement placement = devices::place(machine, settings.machine.device);
  meet(introduce(settings, placement, problem, false), [&](const std::string& text) {
    return exchange_through_folder(meeting_folder, machine.launch, text, settings.machine.timeout);
  });
}

}  // namespace shoal::distributed
