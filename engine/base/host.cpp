#include "engine/base/host.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <fstream>
#include <set>
#include <sstream>

#include "engine/base/scalars.h"
#include "engine/base/wording.h"
#include "kernels/device/cpu/thread_pool.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxCpus = 16 * CPU_SETSIZE;

struct CpuMask {
  cpu_set_t sets[kMaxCpus / CPU_SETSIZE] = {};
};

std::vector<int> affinity_of(pid_t process) {
  CpuMask mask;
  std::vector<int> cpus;
  if (sched_getaffinity(process, sizeof mask, mask.sets) != 0) return cpus;
  for (int cpu = 0; cpu < kMaxCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.sets)) cpus.push_back(cpu);
  }
  return cpus;
}

/// Under OMP_PROC_BIND, OpenMP has already narrowed this thread's mask, but its places still list the original CPUs.
std::vector<int> own_affinity() {
  const std::vector<int> mask = affinity_of(0);
  std::set<int> cpus(mask.begin(), mask.end());
  const bool is_bound = omp_get_proc_bind() != omp_proc_bind_false;  // LLVM's OpenMP lists a place regardless
  for (int place = 0; is_bound && place < omp_get_num_places(); ++place) {
    std::vector<int> ids(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, ids.data());
    cpus.insert(ids.begin(), ids.end());
  }
  return {cpus.begin(), cpus.end()};
}

bool set_affinity(pid_t thread, const std::vector<int>& cpus) {
  CpuMask mask;
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.sets);
  return sched_setaffinity(thread, sizeof mask, mask.sets) == 0;
}

/// Nothing for a missing file, or for "max" and -1, which mean no limit.
std::optional<double> read_number(const fs::path& file, int position = 0) {
  std::ifstream stream(file);
  std::string word;
  for (int i = 0; i <= position; ++i) stream >> word;
  const std::optional<double> number = stream ? parse_real(word) : std::nullopt;
  return number > 0 ? number : std::nullopt;
}

/// In bytes, from a table of lines such as "VmSize: 1024 kB".
std::optional<double> read_kilobytes(const fs::path& file, const std::string& name) {
  std::ifstream table(file);
  double kilobytes = 0;
  for (std::string word; table >> word;) {
    if (word == name && table >> kilobytes) return 1024 * kilobytes;
  }
  return std::nullopt;
}

/// 0 unless OMP_STACKSIZE gives a size, which is in kilobytes unless a unit follows.
double openmp_stack_bytes() {
  std::istringstream text(lower_case(Variables::of_this_process().text("OMP_STACKSIZE")));
  double size = 0;
  char unit = 'k';
  text >> size >> unit;
  const std::size_t power = std::string_view("bkmg").find(unit);
  return power == std::string_view::npos ? 0 : std::ldexp(size, 10 * static_cast<int>(power));
}

void tighten(std::optional<double>& limit, std::optional<double> amount, std::optional<double> per = 1) {
  if (amount && per) limit = std::min(limit.value_or(*amount / *per), *amount / *per);
}

}  // namespace

Variables Variables::of_this_process() {
  std::map<std::string, std::string> values;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string::npos) values.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return values;
}

std::string Variables::quote(const std::string& name) const { return name + "=" + engine::quote(text(name)); }

CgroupLimits read_cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // "id:controllers:path"
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    for (const std::string& controller : split_list(line.substr(first + 1, second - first - 1))) {
      // Walk up to the root: a parent's limit applies too, and a container sees its own group as the root.
      for (fs::path group = fs::path(line.substr(second + 1)).relative_path();; group = group.parent_path()) {
        const fs::path folder = root / "sys/fs/cgroup" / controller / group;
        tighten(limits.cpus, read_number(folder / "cpu.max"), read_number(folder / "cpu.max", 1));
        tighten(limits.cpus, read_number(folder / "cpu.cfs_quota_us"), read_number(folder / "cpu.cfs_period_us"));
        tighten(limits.memory_bytes, read_number(folder / "memory.max"));
        tighten(limits.memory_bytes, read_number(folder / "memory.limit_in_bytes"));
        if (group.empty()) break;
      }
    }
  }
  return limits;
}

Cpus survey_cpus() {
  Cpus cpus;
  if (std::vector<int> allowed = own_affinity(); !allowed.empty()) cpus.allowed = std::move(allowed);
  cpus.parent_cpu_count = static_cast<int>(std::max(cpus.allowed.size(), affinity_of(getppid()).size()));
  cpus.quota = read_cgroup_limits("/").cpus;
  if (const std::optional<double> left = address_space_left())
    cpus.most_threads = 1 + static_cast<int>(std::min<double>(*left / 4 / thread_stack_bytes(), kMaxCpus));
  return cpus;
}

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "";
}

bool call_at_exit(void (*leave)(int status)) {
  using Call = std::pair<pid_t, void (*)(int)>;
  const auto run = [](int status, void* data) {
    const std::unique_ptr<Call> call(static_cast<Call*>(data));
    if (call->first == getpid()) call->second(status);
  };
  return on_exit(run, new Call(getpid(), leave)) == 0;
}

double available_host_memory() {
  std::optional<double> bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  tighten(bytes, read_cgroup_limits("/").memory_bytes);
  tighten(bytes, read_kilobytes("/proc/meminfo", "MemAvailable:"));
  return *bytes;
}

int open_files_left() {
  std::error_code unreadable;
  const auto open = std::distance(std::filesystem::directory_iterator("/proc/self/fd", unreadable), {});
  return static_cast<int>(std::min<long>(sysconf(_SC_OPEN_MAX), INT_MAX) - open);
}

std::optional<double> address_space_left() {
  std::optional<double> bytes;
  for (const auto& [resource, used] : {std::pair(RLIMIT_AS, "VmSize:"), std::pair(RLIMIT_DATA, "VmData:")}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    const double left = static_cast<double>(limit.rlim_cur) - read_kilobytes("/proc/self/status", used).value_or(0);
    tighten(bytes, std::max(left, 0.0));
  }
  return bytes;
}

double thread_stack_bytes() {
  std::size_t bytes = 0;
  if (pthread_attr_t defaults; pthread_attr_init(&defaults) == 0) {
    if (pthread_attr_getstacksize(&defaults, &bytes) != 0) bytes = 0;
    pthread_attr_destroy(&defaults);
  }
  constexpr double kGuard = 64 << 10;  // the largest page
  return std::max(static_cast<double>(bytes), openmp_stack_bytes()) + kGuard;
}

Pinning::Pinning(const std::vector<int>& cpus, std::vector<int> allowed) : allowed_(std::move(allowed)) {
  if (kernels::cpu::is_forked()) return;
  threads_.resize(cpus.size());
  int failures = 0;
#pragma omp parallel num_threads(static_cast <int>(cpus.size())) reduction(+ : failures)
  {
    threads_[omp_get_thread_num()] = static_cast<pid_t>(syscall(SYS_gettid));
    failures += set_affinity(0, {cpus[omp_get_thread_num()]}) ? 0 : 1;
  }
  failures_ = failures;
}

Pinning::~Pinning() {
  for (const int thread : threads_) {
    std::error_code gone;  // OpenMP may have ended the thread, and another process may now have its id
    if (fs::exists("/proc/self/task/" + std::to_string(thread), gone)) set_affinity(thread, allowed_);
  }
}

}  // namespace shoal::engine
