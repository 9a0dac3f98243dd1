#include "engine/cluster/survey.h"

#include "engine/cluster/nccl.h"

namespace shoal::engine {

Machine survey_machine(bool ask_cuda) {
  Machine machine{ask_cuda ? kernels::cuda::probe() : kernels::cuda::Report{}, Variables::of_this_process()};
  machine.cpus = survey_cpus();
  if (machine.cuda.gpus.size() > 1) machine.nccl_problem = nccl_problem();
  return machine;
}

}  // namespace shoal::engine
