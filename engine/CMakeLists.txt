# The engine mostly queues work, so it is compiled for a quick build rather than for speed.
add_compile_options($<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O1>)

foreach(library mpi nccl)
  string(TOUPPER SHOAL_WITH_${library} present)
  if(${present})
    list(APPEND left_out cluster/${library}_absent.cpp)
  else()
    list(APPEND left_out cluster/${library}.cpp)
  endif()
endforeach()
set(json nlohmann_json::nlohmann_json)

shoal_add_folder(base LINK ${json} Boost::headers shoal_isal shoal_zip OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(shoal_engine_base SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
shoal_add_folder(config LINK yaml-cpp::yaml-cpp)
shoal_add_folder(placement)
shoal_add_folder(sim LINK ${json})
shoal_add_folder(algorithms FOR_EACH_DEVICE algorithms/*/learner.cpp LINK ${json})
shoal_add_folder(settings)
shoal_add_folder(cluster LEAVE_OUT ${left_out} LINK $<$<BOOL:${SHOAL_WITH_MPI}>:MPI::MPI_CXX>)
shoal_add_folder(train LINK ${json})
shoal_add_folder(report LINK ${json} GIF::GIF shoal_cairo shoal_pangocairo-1.0 shoal_pango-1.0 shoal_gobject-2.0 shoal_glib-2.0)
shoal_add_folder(api LINK ${json} Boost::headers)

foreach(feature CUDA NCCL MPI)
  if(SHOAL_WITH_${feature})
    string(APPEND features "\"${feature}\",")
  endif()
endforeach()
set_source_files_properties(api/version.cpp PROPERTIES
  COMPILE_DEFINITIONS "SHOAL_VERSION=\"${PROJECT_VERSION}\";SHOAL_FEATURES=${features}")
set_source_files_properties(sim/registry.cpp PROPERTIES COMPILE_DEFINITIONS SHOAL_PLUGIN_INTERFACE="${SHOAL_PLUGIN_INTERFACE}")
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_DATADIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE lib_to_data)
set_source_files_properties(settings/config.cpp PROPERTIES COMPILE_DEFINITIONS SHOAL_LIB_TO_CONFIGS="${lib_to_data}/shoal/configs")
if(SHOAL_WITH_NCCL)
  set_source_files_properties(cluster/nccl.cpp PROPERTIES
    INCLUDE_DIRECTORIES ${NCCL_INCLUDE_DIR} COMPILE_DEFINITIONS SHOAL_NCCL_LIBRARY="${NCCL_LIBRARY}")
endif()

# Reports and replays carry their HTML, CSS and scripts within them.
file(GLOB page_files CONFIGURE_DEPENDS report/page/*.html report/page/*.css report/page/*.js)
shoal_embed(shoal_engine_report ${page_files})
# These work on every pixel, byte or resample.
set_source_files_properties(report/image.cpp report/gif_encoder.cpp report/log_reader.cpp report/statistics.cpp
  train/ratings.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
