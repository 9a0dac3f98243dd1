# How an environment's one source is compiled for both back ends.

# Neither compiler may fuse a multiplication with an addition, or the back ends would round differently.
macro(shoal_set_environment_flags)
  set(shoal_environment_cxx_flags -ffp-contract=off -fno-math-errno -Wno-psabi)
  set(shoal_environment_cuda_flags --fmad=false)
endmacro()

macro(shoal_teach_cuda20)
  if(CMAKE_VERSION VERSION_LESS 3.25.2) # Debian 12's, which does not know that nvcc has C++20
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
endmacro()

function(shoal_use_cxx20 target)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF CUDA_STANDARD 20 CUDA_STANDARD_REQUIRED ON)
endfunction()

# Makes the OBJECT or MODULE library shoal_env_NAME.
function(shoal_environment_target name kind source)
  set(target shoal_env_${name})
  string(MAKE_C_IDENTIFIER ${name} identifier)
  cmake_path(ABSOLUTE_PATH source NORMALIZE)
  add_library(${target} ${kind} "${source}")
  shoal_use_cxx20(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_SCAN_FOR_MODULES OFF)
  target_link_libraries(${target} PRIVATE shoal::headers)
  target_compile_definitions(${target} PRIVATE SHOAL_ENVIRONMENT_NAME=${identifier} SHOAL_ENVIRONMENT_TITLE="${name}")
  shoal_set_environment_flags()
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${shoal_environment_cxx_flags};$<$<CONFIG:>:-O3>>"
    "$<$<COMPILE_LANGUAGE:CUDA>:${shoal_environment_cuda_flags}>")
  if(SHOAL_WITH_CUDA)
    file(CONFIGURE OUTPUT ${name}.cu CONTENT "#include \"@source@\"\n" @ONLY)
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu)
    target_compile_definitions(${target} PRIVATE SHOAL_ENVIRONMENT_HAS_CUDA)
  endif()
endfunction()

# Settles whether environments get GPU kernels: they do if shoal has CUDA, an nvcc is found and SHOAL_CUDA is not OFF.
macro(shoal_enable_cuda)
  foreach(shoal_fact WITH_CUDA PLUGIN_INTERFACE CUDA_COMPILER CUDA_HOST_COMPILER CUDA_ARCHITECTURES)
    get_property(SHOAL_${shoal_fact} GLOBAL PROPERTY SHOAL_${shoal_fact})
  endforeach()
  if(DEFINED SHOAL_CUDA AND NOT SHOAL_CUDA)
    set(SHOAL_WITH_CUDA OFF)
  endif()
  if(SHOAL_WITH_CUDA)
    if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX} AND EXISTS "${SHOAL_CUDA_COMPILER}")
      set(CMAKE_CUDA_COMPILER "${SHOAL_CUDA_COMPILER}" CACHE FILEPATH "CUDA compiler")
      if(NOT CMAKE_CUDA_HOST_COMPILER AND EXISTS "${SHOAL_CUDA_HOST_COMPILER}")
        set(CMAKE_CUDA_HOST_COMPILER "${SHOAL_CUDA_HOST_COMPILER}" CACHE FILEPATH "nvcc's compiler for host code")
      endif()
    endif()
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      set(CMAKE_CUDA_ARCHITECTURES "${SHOAL_CUDA_ARCHITECTURES}" CACHE STRING "GPUs to compile for")
    endif()
    include(CheckLanguage)
    check_language(CUDA)
    if(CMAKE_CUDA_COMPILER)
      enable_language(CUDA)
    else()
      set(SHOAL_WITH_CUDA OFF)
    endif()
  endif()
  shoal_teach_cuda20()
endmacro()

function(shoal_build_environment name source)
  cmake_parse_arguments(PARSE_ARGV 2 option "" INTO "")
  if(option_UNPARSED_ARGUMENTS OR option_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "Write shoal_add_environment(NAME SOURCE) or shoal_add_environment(NAME SOURCE INTO TARGET).")
  endif()
  set(target shoal_env_${name})
  if(NOT option_INTO)
    shoal_environment_target(${name} MODULE "${source}")
    target_compile_definitions(${target} PRIVATE SHOAL_PLUGIN_INTERFACE="${SHOAL_PLUGIN_INTERFACE}")
    # Hidden, so that two plug-ins may use the same names.
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} PREFIX "" CUDA_RUNTIME_LIBRARY Shared
                          CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
    return()
  endif()
  get_target_property(kind ${option_INTO} TYPE)
  if(NOT kind MATCHES "EXECUTABLE|SHARED|MODULE")
    message(FATAL_ERROR "A linker would drop ${name} from ${option_INTO}; build it INTO a program or a shared library.")
  endif()
  if(NOT TARGET ${target})
    shoal_environment_target(${name} OBJECT "${source}")
    target_compile_definitions(${target} PRIVATE SHOAL_ENVIRONMENT_REGISTERS)
  endif()
  target_sources(${option_INTO} PRIVATE $<TARGET_OBJECTS:${target}>)
  set_target_properties(${option_INTO} PROPERTIES CUDA_RUNTIME_LIBRARY Shared) # shoal's own, and so its streams
  get_target_property(architectures ${option_INTO} CUDA_ARCHITECTURES)
  if(SHOAL_WITH_CUDA AND NOT architectures) # it was added before CUDA was enabled
    set_target_properties(${option_INTO} PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
  endif()
endfunction()

# shoal_add_environment(NAME SOURCE) builds the plug-in NAME.so, as the target shoal_env_NAME. With INTO TARGET it
# builds the environment into that program, whose configs can then name it. A macro, because a function cannot enable a
# language.
macro(shoal_add_environment name source)
  shoal_enable_cuda()
  if(NOT SHOAL_WITH_CUDA)
    message(STATUS "shoal: building ${name} for the CPU only")
  endif()
  shoal_build_environment(${name} "${source}" ${ARGN})
endmacro()
