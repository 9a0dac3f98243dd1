add_library(shoal_headers INTERFACE)
add_library(shoal::headers ALIAS shoal_headers)
set_target_properties(shoal_headers PROPERTIES EXPORT_NAME headers)
target_compile_features(shoal_headers INTERFACE cxx_std_20)
target_include_directories(shoal_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/engine/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
foreach(library mpi nccl)
  string(TOUPPER SHOAL_WITH_${library} present)
  if(${present})
    list(FILTER sources EXCLUDE REGEX "/${library}_absent.cpp$")
  else()
    list(FILTER sources EXCLUDE REGEX "/${library}.cpp$")
  endif()
endforeach()
add_library(shoal SHARED ${sources})
add_library(shoal::shoal ALIAS shoal)
shoal_set_flags(shoal)
# Compatibility is promised for source, not for binaries, so each release has its own soname.
set_target_properties(shoal PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION})
foreach(feature CUDA NCCL MPI)
  if(SHOAL_WITH_${feature})
    string(APPEND features "\"${feature}\",")
  endif()
endforeach()
set_source_files_properties(version.cpp PROPERTIES
  COMPILE_DEFINITIONS "SHOAL_VERSION=\"${PROJECT_VERSION}\";SHOAL_FEATURES=${features}")
set_source_files_properties(sim/plugin.cpp PROPERTIES COMPILE_DEFINITIONS SHOAL_PLUGIN_INTERFACE="${SHOAL_PLUGIN_INTERFACE}")
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_DATADIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE lib_to_data)
set_source_files_properties(config/shipped.cpp PROPERTIES COMPILE_DEFINITIONS SHOAL_LIB_TO_CONFIGS="${lib_to_data}/shoal/configs")
# The engine only queues work, so it is compiled for a quick build rather than for speed.
target_compile_options(shoal PRIVATE $<$<CONFIG:Release>:-O1>)
target_include_directories(shoal PRIVATE .)
target_link_libraries(shoal
  PUBLIC shoal_headers
  PRIVATE shoal_kernels fmt::fmt nlohmann_json::nlohmann_json yaml-cpp::yaml-cpp OpenMP::OpenMP_CXX Threads::Threads
          GIF::GIF Boost::headers ${CMAKE_DL_LIBS})
if(SHOAL_WITH_MPI)
  target_link_libraries(shoal PRIVATE MPI::MPI_CXX)
endif()
if(SHOAL_WITH_NCCL)
  set_source_files_properties(distributed/nccl.cpp PROPERTIES
    INCLUDE_DIRECTORIES ${NCCL_INCLUDE_DIR} COMPILE_DEFINITIONS SHOAL_NCCL_LIBRARY="${NCCL_LIBRARY}")
  target_link_libraries(shoal PRIVATE CUDA::cudart)
endif()

# Reports and replays carry their HTML, CSS and scripts within them.
foreach(part page.html page.css common.js picture.js player.js replay.js chart.js report.js)
  string(MAKE_C_IDENTIFIER ${part} variable)
  file(READ show/page/${part} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS show/page/${part})
endforeach()
configure_file(show/page/files.h.in page_files.h @ONLY)
set_source_files_properties(show/page.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
# These work on every pixel or byte.
set_source_files_properties(show/image.cpp show/palette.cpp show/gif_encoder.cpp show/log_reader.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
