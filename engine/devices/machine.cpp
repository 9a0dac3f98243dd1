#include "devices/machine.h"

#include "distributed/nccl.h"

namespace shoal::devices {

Machine survey_machine(bool ask_cuda) {
  Machine machine{ask_cuda ? kernels::cuda::probe() : kernels::cuda::Report{}, Variables::of_this_process()};
  machine.cpus = survey_cpus();
  if (machine.cuda.gpus.size() > 1) machine.nccl_problem = distributed::nccl_problem();
  return machine;
}

}  // namespace shoal::devices
