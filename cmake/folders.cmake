# The library is built from one target for each folder of kernels/ and engine/. A folder may include only those that
# were added before it, which tests/cli/test_layout.py enforces.

add_library(shoal_headers INTERFACE)
add_library(shoal::headers ALIAS shoal_headers)
set_target_properties(shoal_headers PROPERTIES EXPORT_NAME headers)
target_compile_features(shoal_headers INTERFACE cxx_std_20)
target_include_directories(shoal_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# For code that includes the engine's own headers.
add_library(shoal_internal INTERFACE)
target_include_directories(shoal_internal INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(shoal_internal INTERFACE shoal_headers fmt::fmt)

add_library(shoal SHARED)
add_library(shoal::shoal ALIAS shoal)
shoal_set_flags(shoal)
# Compatibility is promised for source, not for binaries, so each release has its own soname.
set_target_properties(shoal PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION})
target_link_libraries(shoal PUBLIC shoal_headers PRIVATE $<BUILD_INTERFACE:shoal_internal>)

# Makes the target shoal_NAME, which shoal loads on demand. kernels/device/modules.h says how.
function(shoal_add_module name)
  add_library(shoal_${name} SHARED ${ARGN})
  shoal_set_flags(shoal_${name})
  # No program links it, so a project that leaves shoal out of `all` would not build it.
  set_target_properties(shoal_${name} PROPERTIES VERSION ${PROJECT_VERSION} EXCLUDE_FROM_ALL OFF)
  target_link_libraries(shoal_${name} PRIVATE shoal shoal_internal)
endfunction()

set(shoal_modules ${shoal_mpi_kinds})
foreach(kind IN LISTS shoal_mpi_kinds)
  shoal_add_module(${kind} engine/cluster/mpi_module.cpp)
  target_link_libraries(shoal_${kind} PRIVATE ${shoal_${kind}_library} Threads::Threads)
endforeach()
if(SHOAL_WITH_CUDA)
  list(APPEND shoal_modules cuda_probe cuda)
  shoal_add_module(cuda_probe kernels/device/cuda/probe.cpp kernels/device/cuda/status.cpp)
  list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
  target_compile_definitions(shoal_cuda_probe PRIVATE "SHOAL_CUDA_ARCHITECTURES=\"${architectures}\"")
  target_link_libraries(shoal_cuda_probe PUBLIC CUDA::cudart)
  shoal_add_module(cuda)
  target_link_libraries(shoal_cuda PUBLIC shoal_cuda_probe CUDA::cublas PRIVATE Threads::Threads)
endif()
list(TRANSFORM shoal_modules PREPEND shoal_ OUTPUT_VARIABLE shoal_module_targets)

# Has nvcc compile those C++ sources as well, into a target. kernels/device/compiled.h says why.
function(shoal_device_sources cuda_target)
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source)
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
    if(SHOAL_WITH_CUDA)
      cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE name)
      file(CONFIGURE OUTPUT ${name}.cu CONTENT "#include \"@source@\"\n" @ONLY)
      target_sources(${cuda_target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu)
    endif()
  endforeach()
endfunction()

function(shoal_add_objects target library)
  add_library(${target} OBJECT ${ARGN})
  shoal_set_flags(${target})
  target_link_libraries(${target} PRIVATE shoal_internal)
  target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:${target}>)
endfunction()

# Makes the target shoal_PARENT_FOLDER from the sources below the folder. Those under cuda/, or named cuda_*, make
# shoal_PARENT_FOLDER_cuda, which is a part of the CUDA module.
function(shoal_add_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOR_EACH_DEVICE;LEAVE_OUT;LINK")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME parent)
  set(target shoal_${parent}_${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp ${folder}/*.cu)
  list(REMOVE_ITEM sources ${arg_LEAVE_OUT} "")
  set(cuda_sources ${sources})
  list(FILTER cuda_sources INCLUDE REGEX "/cuda[/_]")
  list(FILTER sources EXCLUDE REGEX "/cuda[/_]")
  shoal_add_objects(${target} shoal ${sources})
  target_link_libraries(${target} PRIVATE ${arg_LINK})
  if(SHOAL_WITH_CUDA AND (cuda_sources OR arg_FOR_EACH_DEVICE))
    shoal_add_objects(${target}_cuda shoal_cuda ${cuda_sources})
    target_link_libraries(${target}_cuda PRIVATE CUDA::cudart CUDA::cublas)
  endif()
  if(arg_FOR_EACH_DEVICE)
    file(GLOB twice CONFIGURE_DEPENDS ${arg_FOR_EACH_DEVICE})
    shoal_device_sources(${target}_cuda ${twice})
  endif()
endfunction()
