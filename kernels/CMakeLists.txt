add_library(shoal_kernels OBJECT
  cpu/cpu_backend.cpp cpu/dense.cpp cpu/layered.cpp cpu/layers.cpp cpu/network.cpp cpu/optimizer.cpp
  cpu/parallel.cpp cpu/rollout_kernels.cpp cpu/tile.cpp cpu/uniform_actions.cpp)
shoal_set_flags(shoal_kernels)
target_include_directories(shoal_kernels PUBLIC . include)
target_link_libraries(shoal_kernels PRIVATE fmt::fmt hwy::hwy OpenMP::OpenMP_CXX)

if(SHOAL_WITH_CUDA)
  target_sources(shoal_kernels PRIVATE
    cuda/blas.cpp cuda/cuda_backend.cpp cuda/probe.cpp cuda/status.cpp cuda/stream.cpp
    cuda/blas_network.cu cuda/elementwise.cu cuda/fused_network.cu cuda/layered.cu cuda/optimizer.cu
    cuda/rollout_kernels.cu)
  # Random continuous actions must round as they do on the CPU.
  set_source_files_properties(cuda/elementwise.cu PROPERTIES COMPILE_OPTIONS --fmad=false)
  list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
  set_source_files_properties(cuda/probe.cpp PROPERTIES COMPILE_DEFINITIONS "SHOAL_CUDA_ARCHITECTURES=\"${architectures}\"")
  target_link_libraries(shoal_kernels PRIVATE CUDA::cudart CUDA::cublas ${CMAKE_DL_LIBS})
else()
  target_sources(shoal_kernels PRIVATE cuda/absent.cpp)
endif()
