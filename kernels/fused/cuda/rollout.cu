#include <map>

#include "kernels/fused/cuda/resident_kernel.cuh"
#include "kernels/fused/cuda/rollout.cuh"

namespace shoal::kernels::cuda {
namespace {

/// By the stepwise kernel's address, which is the first entry of its commands' signatures.
std::map<std::int64_t, RolloutKernel*>& rollout_kernels() {
  static std::map<std::int64_t, RolloutKernel*> kernels;
  return kernels;
}

template <class T>
const T& arguments_of(const Command* command) {
  return *reinterpret_cast<const T*>(command->arguments.data());
}

/// Whether the step goes on with the first one's weights and environments, and a block needs only its own rows.
bool continues(const RolloutStep& step, const RolloutStep& first) {
  const detail::SimArgs& sim = step.sim.args;
  return sim.operation == detail::Operation::kStep && sim.state == first.sim.args.state &&
         step.act.nets[kActor].parameters == first.act.nets[kActor].parameters &&
         step.act.wanted.size() == first.act.wanted.size() && step.act.listed == nullptr &&
         step.act.batch.envs == sim.envs && step.act.batch.noise.first_env == sim.first_env;
}

}  // namespace

void add_rollout_kernel(detail::CudaKernel* stepwise, RolloutKernel* whole) {
  rollout_kernels()[reinterpret_cast<std::intptr_t>(stepwise)] = whole;
}

std::optional<Command> fuse_rollout(const CudaQueue& queue, std::span<const Command* const> run) {
  const std::vector<std::int64_t>& signature = run[1]->signature;
  const auto found = signature.empty() ? rollout_kernels().end() : rollout_kernels().find(signature.front());
  if (found == rollout_kernels().end()) return {};
  std::vector<RolloutStep> steps;
  for (std::size_t index = 0; index < run.size(); index += 2) {
    steps.push_back({arguments_of<ForwardArgs>(run[index]), arguments_of<detail::SimCall>(run[index + 1])});
    if (!continues(steps.back(), steps.front())) return {};
  }

  const detail::SimLaunch launch = steps.front().sim.launch;
  const int network_byte = round_up<int>(2 * sizeof(RolloutStep) + sizeof(int) * launch.shared_words(), sizeof(uint4));
  const int bytes =
      network_byte + ForwardBlock<RolloutSize>::bytes(launch.threads / kWarp, steps.front().act.most_outputs());
  if (launch.blocks > queue.multiprocessors() || launch.staged_words == 0 ||
      std::cmp_greater(bytes, queue.shared_bytes()))
    return {};

  const auto count = static_cast<int>(steps.size());
  const auto issue = [=, &queue, kernel = found->second](const Command::Table& table) {
    allow_all_shared_memory(queue, kernel);
    kernel<<<dim3(launch.blocks, 1, table.copies), launch.threads, bytes, queue.handle()>>>(
        reinterpret_cast<const RolloutStep*>(table.on_device), count, network_byte);
    check(cudaGetLastError(), "launch a rollout's kernel");
  };
  const auto arguments = std::as_bytes(std::span(steps));
  return Command{.issue = issue,
                 .signature = {reinterpret_cast<std::intptr_t>(found->second), launch.blocks, launch.threads, count,
                               network_byte, bytes},
                 .arguments = {arguments.begin(), arguments.end()},
                 .needs_table = true};
}

}  // namespace shoal::kernels::cuda
