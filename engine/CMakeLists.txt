# The engine mostly queues work, so it is compiled for a quick build rather than for speed.
add_compile_options($<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O1>)

if(NOT SHOAL_WITH_NCCL)
  set(left_out cluster/cuda_nccl.cpp)
endif()
set(json nlohmann_json::nlohmann_json)

shoal_add_folder(base LINK ${json} Boost::headers shoal_isal shoal_zip OpenMP::OpenMP_CXX Threads::Threads)
target_include_directories(shoal_engine_base SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
shoal_add_folder(config LINK yaml-cpp::yaml-cpp)
shoal_add_folder(placement)
shoal_add_folder(sim LINK ${json})
shoal_add_folder(algorithms FOR_EACH_DEVICE algorithms/*/learner.cpp LINK ${json})
shoal_add_folder(settings)
shoal_add_folder(cluster LEAVE_OUT cluster/mpi_module.cpp ${left_out})
shoal_add_folder(train LINK ${json})
shoal_add_folder(report LINK ${json} GIF::GIF shoal_cairo shoal_pangocairo-1.0 shoal_pango-1.0
                             shoal_gobject-2.0 shoal_glib-2.0 shoal_fontconfig)
shoal_add_folder(onnx)
shoal_add_folder(api LINK ${json} Boost::headers)

foreach(feature CUDA NCCL MPI)
  if(SHOAL_WITH_${feature})
    string(APPEND features "\"${feature}\",")
  endif()
endforeach()
set_source_files_properties(api/version.cpp PROPERTIES
  COMPILE_DEFINITIONS "SHOAL_VERSION=\"${PROJECT_VERSION}\";SHOAL_FEATURES=${features}")
set_source_files_properties(sim/registry.cpp api/plugin_build.cpp PROPERTIES
  COMPILE_DEFINITIONS SHOAL_PLUGIN_INTERFACE="${SHOAL_PLUGIN_INTERFACE}")
shoal_set_environment_flags()
list(JOIN shoal_environment_cxx_flags " " cxx_flags)
set_property(SOURCE api/plugin_build.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  "SHOAL_CXX_FLAGS=\"${cxx_flags}\"" "SHOAL_CUDA_FLAGS=\"${shoal_environment_cuda_flags}\"")
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_DATADIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE lib_to_data)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE lib_to_headers)
set_source_files_properties(base/library.cpp PROPERTIES
  COMPILE_DEFINITIONS "SHOAL_LIB_TO_DATA=\"${lib_to_data}/shoal\";SHOAL_LIB_TO_HEADERS=\"${lib_to_headers}\"")

set(nvidia_advice "add NVIDIA's library folder to LD_LIBRARY_PATH")
if(SHOAL_PORTABLE_WHEEL)
  set(nvidia_advice "run: pip install 'shoal[cuda]'")
  set(NCCL_LIBRARY ${shoal_lib_to_nvidia}/nccl/lib/libnccl.so.2)
endif()
set_source_files_properties(placement/discovery.cpp cluster/cuda_nccl.cpp PROPERTIES
  COMPILE_DEFINITIONS "SHOAL_NVIDIA_ADVICE=\"${nvidia_advice}\"")
set_source_files_properties(cluster/nccl.cpp PROPERTIES COMPILE_DEFINITIONS SHOAL_HAS_NCCL=$<BOOL:${SHOAL_WITH_NCCL}>)
if(SHOAL_WITH_NCCL)
  target_include_directories(shoal_engine_cluster_cuda SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_compile_definitions(shoal_engine_cluster_cuda PRIVATE SHOAL_NCCL_LIBRARY="${NCCL_LIBRARY}")
endif()

# Reports and replays carry their HTML, CSS and scripts within them.
file(GLOB page_files CONFIGURE_DEPENDS report/page/*.html report/page/*.css report/page/*.js)
shoal_embed(shoal_engine_report ${page_files})
# These work on every pixel, byte or resample.
set_source_files_properties(report/image.cpp report/gif_encoder.cpp report/log_reader.cpp report/statistics.cpp
  train/ratings.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
