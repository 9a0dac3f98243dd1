if(SHOAL_WITH_CUDA)
  set(left_out device/no_cuda.cpp)
  set(cuda_libraries CUDA::cublas ${CMAKE_DL_LIBS})
endif()

shoal_add_folder(device FOR_EACH_DEVICE device/vectors.cpp LEAVE_OUT ${left_out}
                 LINK hwy::hwy OpenMP::OpenMP_CXX ${cuda_libraries})
shoal_add_folder(sim FOR_EACH_DEVICE sim/episodes.cpp sim/frames.cpp)
shoal_add_folder(nn FOR_EACH_DEVICE nn/sequential.cpp)
shoal_add_folder(fused FOR_EACH_DEVICE fused/networks.cpp)

# Random continuous actions must round as they do on the CPU.
set_source_files_properties(sim/cuda_simulator.cu PROPERTIES COMPILE_OPTIONS --fmad=false)
list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
set_source_files_properties(device/cuda/probe.cpp PROPERTIES COMPILE_DEFINITIONS "SHOAL_CUDA_ARCHITECTURES=\"${architectures}\"")
