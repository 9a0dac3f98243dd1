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
target_link_libraries(shoal_internal INTERFACE shoal_headers fmt::fmt $<$<BOOL:${SHOAL_WITH_CUDA}>:CUDA::cudart>)
target_compile_definitions(shoal_internal INTERFACE $<$<BOOL:${SHOAL_WITH_CUDA}>:SHOAL_WITH_CUDA>)

add_library(shoal SHARED)
add_library(shoal::shoal ALIAS shoal)
shoal_set_flags(shoal)
# Compatibility is promised for source, not for binaries, so each release has its own soname.
set_target_properties(shoal PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION})
target_link_libraries(shoal PUBLIC shoal_headers PRIVATE $<BUILD_INTERFACE:shoal_internal>)

# Has nvcc compile those C++ sources of a target as well. kernels/device/compiled.h says why.
function(shoal_device_sources target)
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source)
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
    if(SHOAL_WITH_CUDA)
      cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE name)
      file(CONFIGURE OUTPUT ${name}.cu CONTENT "#include \"@source@\"\n" @ONLY)
      target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu)
    endif()
  endforeach()
endfunction()

# Makes the target shoal_PARENT_FOLDER from all sources below the folder. Those under cuda/, or named cuda_*, need CUDA.
function(shoal_add_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOR_EACH_DEVICE;LEAVE_OUT;LINK")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME parent)
  set(target shoal_${parent}_${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp ${folder}/*.cu)
  if(NOT SHOAL_WITH_CUDA)
    list(FILTER sources EXCLUDE REGEX "/cuda[/_]")
  endif()
  list(REMOVE_ITEM sources ${arg_LEAVE_OUT} "")
  add_library(${target} OBJECT ${sources})
  shoal_set_flags(${target})
  target_link_libraries(${target} PRIVATE shoal_internal ${arg_LINK})
  target_link_libraries(shoal PRIVATE $<BUILD_INTERFACE:${target}>)
  if(arg_FOR_EACH_DEVICE)
    file(GLOB twice CONFIGURE_DEPENDS ${arg_FOR_EACH_DEVICE})
    shoal_device_sources(${target} ${twice})
  endif()
endfunction()
