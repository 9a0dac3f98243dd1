#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "engine/base/files.h"
#include "engine/base/scalars.h"
#include "engine/cluster/job.h"
#include "engine/placement/discovery.h"
#include "engine/placement/place.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using engine::Machine;
using engine::place;
using testing::ElementsAre;
using testing::HasSubstr;
using Json = nlohmann::json;
using Outcome = Placement::Outcome;
using Status = kernels::cuda::Report::Status;
using Values = std::map<std::string, std::string>;

Machine machine_with(int gpus, const Values& variables = {}) {
  Machine machine{{.status = gpus > 0 ? Status::kOk : Status::kNoGpu, .architectures = "80"}, variables};
  for (int gpu = 0; gpu < gpus; ++gpu)
    machine.cuda.gpus.push_back({"card", fmt::format("GPU-{}", gpu), 1 << 30, 90, 4, gpu});
  return machine;
}

/// The driver's part: a list ends at its first bad entry, and a repeat empties it.
int gpus_after_mask(const std::string& mask, int gpus, const std::vector<std::string>& uuids) {
  std::set<std::ptrdiff_t> chosen;
  for (const std::string& entry : engine::split_list(mask)) {
    const auto named = std::ranges::find_if(uuids, [&](const std::string& uuid) { return uuid.starts_with(entry); });
    const std::ptrdiff_t index =
        named != uuids.end() ? named - uuids.begin() : engine::parse_count(entry).value_or(gpus);
    if (index >= gpus) break;
    if (!chosen.insert(index).second) return 0;
  }
  return static_cast<int>(chosen.size());
}

TEST(Placements, PassEveryRecordedCase) {
  std::ifstream lines(source_file("tests/data/placement-cases.jsonl"));
  int cases = 0;
  for (std::string line; std::getline(lines, line); ++cases) {
    const Json given = Json::parse(line);
    SCOPED_TRACE(given["name"]);
    const Values variables = given["env"];
    int gpus = given["machine_gpus"];
    if (variables.contains("CUDA_VISIBLE_DEVICES")) {
      gpus = gpus_after_mask(variables.at("CUDA_VISIBLE_DEVICES"), gpus, given.value("machine_uuids", Json::array()));
    }
    const Placement placement = place(machine_with(gpus, variables), given["request"]);
    const Json& expected = given["expect"];
    EXPECT_EQ(expected["outcome"], (std::array{"gpu", "cpu", "error", "error"}[static_cast<int>(placement.outcome)]));
    EXPECT_EQ(expected["visible"], placement.visible_devices.size());
    EXPECT_EQ(expected["rank"], placement.rank);
    EXPECT_EQ(expected["world_size"], placement.world_size);
    EXPECT_EQ(expected["local_rank"], placement.local_rank);
    EXPECT_EQ(
        expected.contains("device") ? Json::array({expected["device"]}) : expected.value("devices", Json::array()),
        Json(placement.devices));
    for (const std::string word : expected["mentions"]) EXPECT_THAT(placement.message, HasSubstr(word));
  }
  EXPECT_GE(cases, 28);
}

TEST(Placements, TellTheCausesOfNoGpuApart) {
  const auto message = [](Status status, const Values& variables = {}) {
    const Machine machine{{status, "system not yet initialized", 12040, 13000}, variables};
    EXPECT_EQ(place(machine, "auto").outcome, Outcome::kCpu);
    EXPECT_EQ(place(machine, "Cuda").outcome, Outcome::kUnavailable);
    return place(machine, "auto").message;
  };
  EXPECT_THAT(message(Status::kNotBuilt), HasSubstr("built without CUDA"));
  EXPECT_THAT(message(Status::kNoDriver), HasSubstr("no NVIDIA driver"));
  EXPECT_THAT(message(Status::kOldDriver), HasSubstr("supports CUDA 12.4 and this build uses 13.0"));
  EXPECT_THAT(message(Status::kFailed), HasSubstr("system not yet initialized"));
  EXPECT_THAT(message(Status::kNoGpu), HasSubstr("finds no GPU"));
  EXPECT_THAT(message(Status::kNoGpu, {{"CUDA_VISIBLE_DEVICES", "6, 7"}}), HasSubstr("CUDA_VISIBLE_DEVICES='6, 7'"));
  EXPECT_THAT(message(Status::kNoGpu, {{"CUDA_VISIBLE_DEVICES", ""}, {"NVIDIA_VISIBLE_DEVICES", "void"}}),
              HasSubstr("Ray"));
}

TEST(Placements, LeaveOutCardsThatTheBuildCannotRun) {
  Machine machine = machine_with(3);
  machine.cuda.gpus[0].capability = 70;
  machine.cuda.gpus[2].capability = 75;
  EXPECT_THAT(place(machine, "auto").devices, ElementsAre(1));
  EXPECT_THAT(place(machine, "cuda:0").message, HasSubstr("needs a card of 7.5"));
  EXPECT_THAT(place(machine, "cuda:2").message, HasSubstr("-DCMAKE_CUDA_ARCHITECTURES=75"));

  using engine::Code;
  EXPECT_EQ(engine::code_for("80-real", 86), Code::kMachine);
  EXPECT_EQ(engine::code_for("80-virtual", 80), Code::kPtx);
  EXPECT_EQ(engine::code_for("80 90-real", 90), Code::kMachine);
  EXPECT_EQ(engine::code_for("80-real 100-virtual", 90), Code::kNone);
  EXPECT_EQ(engine::code_for("80-real 100-virtual", 120), Code::kPtx);
  EXPECT_EQ(engine::code_for("90a", 100), Code::kNone);
  EXPECT_EQ(engine::code_for("native", 75), Code::kMachine);
}

TEST(Placements, LeaveOutCardsWhoseDriverCannotCompileThePtx) {
  Machine machine = machine_with(2);
  machine.cuda.gpus[0].capability = 86;
  machine.cuda.runtime_version = machine.cuda.driver_version = 13020;
  EXPECT_THAT(place(machine, "auto").devices, ElementsAre(0, 1));
  machine.cuda.driver_version = 13000;
  EXPECT_THAT(place(machine, "auto").devices, ElementsAre(0));
  EXPECT_THAT(place(machine, "cuda:1").message,
              testing::AllOf(HasSubstr("CUDA 13.0"), HasSubstr("CUDA 13.2"), HasSubstr("ARCHITECTURES=90")));
}

TEST(Placements, TellMigSlicesApartButKeepThemFromNccl) {
  const auto slice = [](const std::string& name) {
    return engine::identify_gpu(machine_with(1, {{"CUDA_VISIBLE_DEVICES", name}}), 0);
  };
  EXPECT_EQ(slice("MIG-a").card, slice("MIG-b").card);
  EXPECT_NE(slice("MIG-a").memory, slice("MIG-b").memory);
  EXPECT_EQ(slice("0").memory, slice("GPU-0").memory);

  Machine machine = machine_with(3);
  machine.cuda.gpus[1].pci_address = machine.cuda.gpus[0].pci_address;
  EXPECT_THAT(place(machine, "auto").devices, ElementsAre(0));
  EXPECT_THAT(place(machine, "cuda:0,1").message, HasSubstr("MIG"));
  EXPECT_THAT(place(machine, "cuda:1,2").devices, ElementsAre(1, 2));
  machine.needs_nccl = false;
  EXPECT_THAT(place(machine, "auto").devices, ElementsAre(0, 1, 2));
}

TEST(Placements, OfferMpiOnlyWhatThisStepHasSetUp) {
  using Wireup = engine::Launch::Wireup;
  const auto wireup = [](Values variables) {
    variables.insert({{"SLURM_JOB_ID", "3"}, {"SLURM_STEP_ID", "0"}, {"SLURM_PROCID", "1"}});
    variables.insert({"SLURM_STEP_NUM_TASKS", "2"});
    return engine::recognize_launch(variables).wireup;
  };
  EXPECT_EQ(wireup({}), Wireup::kNone);
  EXPECT_EQ(wireup({{"PMIX_RANK", "1"}, {"PMIX_NAMESPACE", "slurm.pmix.3.0"}}), Wireup::kOwn);
  EXPECT_EQ(wireup({{"PMIX_RANK", "1"}, {"PMIX_NAMESPACE", "slurm.pmix.2.0"}}), Wireup::kNone);
  EXPECT_EQ(wireup({{"PMI_RANK", "1"}, {"PMI_FD", "12"}, {"PMI_JOBID", "3.0"}}), Wireup::kSlurmPmi2);
  EXPECT_EQ(wireup({{"PMI_RANK", "1"}, {"PMI_FD", "12"}, {"PMI_JOBID", "3.1"}}), Wireup::kNone);
}

TEST(Placements, FollowASlurmGrantAlongThePciBus) {
  Machine machine = machine_with(4, {{"SLURM_JOB_GPUS", "0,1,2"}, {"SLURM_STEP_GPUS", "0,1"}});
  machine.cuda.gpus[0].pci_address = 9;  // the fastest card, which CUDA puts first
  EXPECT_THAT(place(machine, "auto").devices, ElementsAre(1, 2));
  EXPECT_THAT(place(machine, "cuda:3").message, HasSubstr("not granted to this job (SLURM_STEP_GPUS='0,1')"));
  EXPECT_THAT(place(machine_with(2, {{"SLURM_JOB_GPUS", "4,5"}}), "auto").devices, ElementsAre(0, 1));
}

TEST(Placements, TakeOneGpuWithoutNccl) {
  Machine machine = machine_with(2);
  machine.nccl_problem = "it is missing";
  EXPECT_THAT(place(machine, "auto").devices, ElementsAre(0));
  EXPECT_THAT(place(machine, "auto").message, HasSubstr("need NCCL"));
  EXPECT_EQ(place(machine, "cuda:0,1").outcome, Outcome::kUnavailable);
}

TEST(Placements, GiveALoneTaskEveryGpuAndRanksTheirTurnInAList) {
  EXPECT_THAT(place(machine_with(2, {{"SLURM_PROCID", "0"}, {"SLURM_STEP_NUM_TASKS", "1"}}), "gpu").devices,
              ElementsAre(0, 1));
  const Machine third = machine_with(4, {{"RANK", "2"}, {"WORLD_SIZE", "3"}, {"LOCAL_RANK", "2"}});
  EXPECT_THAT(place(third, "cuda:3, 1").devices, ElementsAre(3));
}

TEST(Placements, PreferMpirunToVariablesThatAScriptLeft) {
  const Values variables{
      {"RANK", "0"}, {"WORLD_SIZE", "1"}, {"OMPI_COMM_WORLD_RANK", "1"}, {"OMPI_COMM_WORLD_SIZE", "2"}};
  EXPECT_EQ(place(machine_with(0, variables), "auto").launcher, "openmpi");
}

TEST(Placements, NeverTakeAGpuThatTheJobMayNotUse) {
  const std::vector<std::string> names{"RANK",
                                       "WORLD_SIZE",
                                       "LOCAL_RANK",
                                       "LOCAL_WORLD_SIZE",
                                       "PMI_RANK",
                                       "PMI_SIZE",
                                       "MPI_LOCALRANKID",
                                       "PMIX_RANK",
                                       "SLURM_PROCID",
                                       "SLURM_LOCALID",
                                       "SLURM_STEP_NUM_TASKS",
                                       "SLURM_NODEID",
                                       "SLURM_STEP_TASKS_PER_NODE",
                                       "SLURM_JOB_GPUS",
                                       "SLURM_STEP_GPUS",
                                       "CUDA_VISIBLE_DEVICES",
                                       "OMP_NUM_THREADS"};
  const std::vector<std::string> texts{"",  "0",   "1",       "2", "7",         "-1",         "1,2",
                                       ",", "2(x", "2(x3),1", "x", "999999999", "99999999999"};
  Dice dice(1);
  for (int trial = 0; trial < 5000; ++trial) {
    Values variables;
    for (const std::string& name : names) {
      if (dice.below(3) == 0) variables[name] = texts[dice.below(static_cast<int>(texts.size()))];
    }
    const Placement placement =
        place(machine_with(dice.below(5), variables), std::array{"auto", "cuda", "cuda:1,2"}[dice.below(3)]);
    ASSERT_EQ(placement.outcome == Outcome::kGpu, !placement.devices.empty());
    ASSERT_THAT(placement.devices, testing::IsSubsetOf(placement.visible_devices));
    ASSERT_GE(placement.threads, 1);
    ASSERT_FALSE(placement.message.empty());
  }
}

TEST(Threads, FollowTheMaskTheQuotaAndTheRanksOnTheNode) {
  const auto threads = [](const engine::Cpus& cpus, const Values& variables = {}) {
    Machine machine = machine_with(0, variables);
    machine.cpus = cpus;
    return place(machine, "cpu").threads;
  };
  const std::vector<int> eight{8, 9, 10, 11, 12, 13, 14, 15};
  const Values four_ranks{{"RANK", "1"}, {"WORLD_SIZE", "8"}, {"LOCAL_WORLD_SIZE", "4"}};
  EXPECT_EQ(threads({eight, 64}), 8);
  EXPECT_EQ(threads({eight, 64, 2.5}), 2);
  EXPECT_EQ(threads({eight, 64, 0.5}), 1);
  EXPECT_EQ(threads({eight, 64, {}, 3}), 3);       // no more stacks fit
  EXPECT_EQ(threads({eight, 8}, four_ranks), 2);   // they share the mask
  EXPECT_EQ(threads({eight, 32}, four_ranks), 8);  // the launcher gave each its own
  EXPECT_EQ(threads({eight, 8}, {{"OMP_NUM_THREADS", "3"}}), 3);
  EXPECT_EQ(threads({eight, 8}, {{"SLURM_PROCID", "6"},
                                 {"SLURM_STEP_NUM_TASKS", "10"},
                                 {"SLURM_NODEID", "2"},
                                 {"SLURM_STEP_TASKS_PER_NODE", "3(x2),4"}}),
            2);
}

TEST(Threads, ArePinnedWithinTheAllowedSet) {
  Machine machine = machine_with(0, {{"RANK", "1"}, {"WORLD_SIZE", "2"}, {"LOCAL_RANK", "1"}});
  machine.cpus.allowed = {4, 6, 9};
  EXPECT_THAT(engine::cpus_to_pin(machine, 2), ElementsAre(9, 4));

  const std::vector<int> allowed = engine::survey_cpus().allowed;
  {
    const Batch batch(Config::parse("{env: {name: mpe_spread}, device: cpu, pin_threads: true}"));
    EXPECT_THAT(engine::survey_cpus().allowed, ElementsAre(allowed.front()));
  }
  EXPECT_EQ(engine::survey_cpus().allowed, allowed);
  EXPECT_FALSE(engine::Pinning({16'000}, allowed).succeeded());
}

TEST(Cgroups, GiveTheTightestLimitInEitherVersion) {
  const auto limits = [](const Values& files) {
    const TemporaryFolder root;
    for (const auto& [name, text] : files) {
      engine::create_folder((root / name).parent_path());
      engine::OutputFile(root / name).write(text);
    }
    return engine::read_cgroup_limits(root / "");
  };
  const engine::CgroupLimits second = limits({{"proc/self/cgroup", "0::/pod/task\n"},
                                              {"sys/fs/cgroup/pod/task/cpu.max", "max 100000\n"},
                                              {"sys/fs/cgroup/pod/task/memory.max", "4096\n"},
                                              {"sys/fs/cgroup/pod/cpu.max", "250000 100000\n"},
                                              {"sys/fs/cgroup/cpu.max", "800000 100000\n"}});
  EXPECT_EQ(second.cpus, 2.5);
  EXPECT_EQ(second.memory_bytes, 4096);
  EXPECT_EQ(limits({{"proc/self/cgroup", "4:cpu,cpuacct:/docker/1f\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}})
                .cpus,
            0.5);
  EXPECT_EQ(limits({{"proc/self/cgroup", "4:cpu:/\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}})
                .cpus,
            std::nullopt);
}

TEST(Shards, CoverEveryEnvironmentOnceAndGoToDevicesInTurn) {
  Dice dice(2);
  for (int trial = 0; trial < 500; ++trial) {
    const engine::Sharding sharding{1 + dice.below(20), 1 + dice.below(5)};
    const int envs = sharding.devices + dice.below(30);
    int next = 0;
    for (int shard = 0; shard < sharding.count(envs); ++shard) {
      const kernels::IndexRange range = sharding.of_device(shard % sharding.devices, envs).at(shard / sharding.devices);
      ASSERT_EQ(range.begin, next);
      ASSERT_GT(range.size(), 0);
      next = range.end;
    }
    ASSERT_EQ(next, envs);
    ASSERT_GE(sharding.count(envs), sharding.devices);
  }
}

}  // namespace
}  // namespace shoal::test
