#include "engine/placement/launch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "engine/base/scalars.h"

namespace shoal::engine {
namespace {

using Kind = Launch::Kind;

/// The variables that must be set, besides the rank's, for a launcher to be recognised.
enum Needs { kRankAlone = 0, kSize = 1, kLocalRank = 2 };

/// The names of a launcher's variables.
struct Family {
  Kind kind;
  const char* name;
  int needs;
  const char *rank, *size, *local_rank, *local_size;
};

/// Innermost first. A batch script has SLURM_PROCID and SLURM_NTASKS too, but is one process.
constexpr Family kFamilies[]{
    {Kind::kTorchrun, "torchrun", kSize | kLocalRank, "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {Kind::kOpenMpi, "openmpi", kSize, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {Kind::kHydra, "mpich", kLocalRank, "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {Kind::kHydra, "mpich", kLocalRank, "PMI_ID", "", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    // Job scripts and Kubeflow's pods also set RANK and WORLD_SIZE, so without LOCAL_RANK an mpirun takes precedence.
    {Kind::kTorchrun, "torchrun", kSize, "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    // The next launchers may run within a step of SLURM's. First Cray's PALS, with its own PMI and with PMIx.
    {Kind::kPmi, "pmi", kLocalRank, "PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE"},
    {Kind::kPmi, "pmi", kLocalRank, "PMI_RANK", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
    {Kind::kPmi, "pmix", kLocalRank, "PMIX_RANK", "", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
    {Kind::kPmi, "pmi", kSize, "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID", ""},
    {Kind::kPmi, "pmi", kSize, "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK",
     "MV2_COMM_WORLD_LOCAL_SIZE"},
    {Kind::kSrun, "srun", kSize, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", ""},
    {Kind::kPmi, "pmi", kRankAlone, "PMI_RANK", "PMI_SIZE", "", ""},
    {Kind::kPmi, "pmix", kRankAlone, "PMIX_RANK", "", "", ""}};

/// From SLURM's tasks per node, such as "2(x3),1": this node's entry, or the largest if the node is not known.
int tasks_on_this_node(const Variables& variables) {
  std::int64_t nodes_before = parse_count(variables.text("SLURM_NODEID")).value_or(1 << 30);
  int largest = 1;
  for (const std::string& entry : split_list(variables.text("SLURM_STEP_TASKS_PER_NODE"))) {
    const std::size_t repeat = entry.find("(x");
    const int tasks = parse_count(entry.substr(0, repeat)).value_or(1);
    nodes_before -=
        repeat == std::string::npos ? 1 : parse_count(entry.substr(repeat + 2, entry.size() - repeat - 3)).value_or(1);
    if (nodes_before < 0) return tasks;
    largest = std::max(largest, tasks);
  }
  return largest;
}

/// sbatch and srun hand on all variables of the step that they were called from, and overwrite only some.
Variables without_outer_step(Variables variables) {
  if (!variables.has("SLURM_JOB_ID")) return variables;
  if (is_batch_script(variables)) variables.erase({"SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID"});
  const std::string job = variables.text("SLURM_JOB_ID");
  const std::string step = job + "." + variables.text("SLURM_STEP_ID");

  const std::string pmix = variables.text("PMIX_NAMESPACE");
  if (pmix.starts_with("slurm.pmix.") && pmix != "slurm.pmix." + step) variables.erase({"PMIX_RANK"});
  // SLURM's PMI plug-ins name the step or the job. Hydra sets a rank of its own, and leaves the name as it was.
  const std::string pmi = variables.text("PMI_JOBID");
  const bool is_slurms = parse_count(pmi.substr(0, pmi.find('.'))) && !variables.has("MPI_LOCALRANKID");
  if (is_slurms && pmi != step && pmi != job) variables.erase({"PMI_RANK"});
  return variables;
}

Launch::Wireup wireup_of(Kind kind, const Variables& variables) {
  using Wireup = Launch::Wireup;
  if (kind == Kind::kTorchrun) return Wireup::kNone;
  if (kind != Kind::kSrun || variables.has("PMIX_RANK")) return Wireup::kOwn;
  if (!variables.has("PMI_RANK")) return Wireup::kNone;
  return variables.has("PMI_FD") ? Wireup::kSlurmPmi2 : Wireup::kOwn;
}

std::string job_of(const Launch& launch, const Variables& variables) {
  std::vector<const char*> names{"SLURM_JOB_ID", "SLURM_STEP_ID", "PMIX_NAMESPACE", "PALS_APID", "FLUX_JOB_ID"};
  if (launch.kind == Kind::kTorchrun) {
    names = {"TORCHELASTIC_RUN_ID", "MASTER_PORT"};
    if (variables.has("LOCAL_RANK")) names.push_back("MASTER_ADDR");  // under Kubeflow it differs by pod
  }
  std::string job;
  for (const char* name : names) job += variables.text(name) + "/";
  return job;
}

Launch read_family(const Family& family, const Variables& variables) {
  Launch launch{family.kind, family.name};
  const auto read = [&](const char* name, int fallback) {
    const std::optional<int> count = parse_count(variables.text(name));
    if (!count && variables.has(name)) launch.problem = variables.quote(name) + " is not a count";
    return count.value_or(fallback);
  };
  launch.rank = read(family.rank, 0);
  launch.local_rank = read(family.local_rank, 0);
  launch.local_size = family.kind == Kind::kSrun ? tasks_on_this_node(variables) : read(family.local_size, 1);
  launch.local_size = std::max(launch.local_size, launch.local_rank + 1);
  launch.size_unknown = !variables.has(family.size);
  launch.world_size = read(family.size, std::max(launch.rank + 1, launch.local_size));
  launch.on_one_machine = variables.has(family.local_size) && launch.local_size == launch.world_size;
  if (launch.problem.empty() && launch.rank >= launch.world_size) {
    launch.problem = fmt::format("{} is not below {}", variables.quote(family.rank), variables.quote(family.size));
  }
  launch.wireup = wireup_of(family.kind, variables);
  launch.job = job_of(launch, variables);
  return launch;
}

}  // namespace

bool is_batch_script(const Variables& variables) {
  // The script is the only task on its node, and number 0.
  if (variables.text("SLURM_GTIDS") != "0") return false;
  if (tasks_on_this_node(variables) > 1) return true;
  // So is task 0 of a step with one task per node, but only a task has srun's umask variable (ParaStation renames it).
  return variables.text("ENVIRONMENT") == "BATCH" && !variables.has("SLURM_UMASK") && !variables.has("__PSI_UMASK");
}

Launch recognize_launch(const Variables& all) {
  const Variables variables = without_outer_step(all);
  const auto is_set = [&](const char* name) { return !variables.text(name).empty(); };
  for (const Family& family : kFamilies) {
    const int lacks = (is_set(family.size) ? 0 : kSize) | (is_set(family.local_rank) ? 0 : kLocalRank);
    if (is_set(family.rank) && (family.needs & lacks) == 0) return read_family(family, variables);
  }
  return {};
}

}  // namespace shoal::engine
