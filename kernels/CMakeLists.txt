shoal_add_folder(device FOR_EACH_DEVICE device/vectors.cpp LEAVE_OUT device/cuda/probe.cpp device/cuda/status.cpp
                 LINK hwy::hwy OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
shoal_add_folder(sim FOR_EACH_DEVICE sim/episodes.cpp sim/frames.cpp)
shoal_add_folder(nn FOR_EACH_DEVICE nn/sequential.cpp)
shoal_add_folder(fused FOR_EACH_DEVICE fused/networks.cpp)

# Random continuous actions must round as they do on the CPU, and the forward kernel as it does beside an environment.
set_source_files_properties(sim/cuda_simulator.cu fused/cuda/fused_network.cu PROPERTIES COMPILE_OPTIONS --fmad=false)
list(JOIN shoal_modules " " modules)
set_source_files_properties(device/modules.cpp PROPERTIES
  COMPILE_DEFINITIONS "SHOAL_MODULES=\"${modules}\";SHOAL_VERSION=\"${PROJECT_VERSION}\"")
