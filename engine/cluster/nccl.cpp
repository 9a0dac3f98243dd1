#include "engine/cluster/nccl.h"

namespace shoal::engine {

std::string nccl_problem() {
  if (SHOAL_HAS_NCCL == 0) return "shoal was built without it; install NCCL with its header, and build again";
  const std::string problem = kernels::load_module("cuda");
  return problem.empty() ? kernels::offered<Nccl>().problem() : problem;
}

std::string make_nccl_id() { return kernels::offered<Nccl>().make_id(); }

std::unique_ptr<Reducer> make_nccl_reducer(kernels::Backend backend, const NcclMember& member) {
  return kernels::offered<Nccl>().make_reducer(backend, member);
}

}  // namespace shoal::engine
