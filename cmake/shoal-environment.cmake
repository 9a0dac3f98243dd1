# How an environment's one source is compiled for both back ends.

if(CMAKE_VERSION VERSION_LESS 3.25.2) # Debian 12's, which does not know that nvcc has C++20
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

function(shoal_use_cxx20 target)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF CUDA_STANDARD 20 CUDA_STANDARD_REQUIRED ON)
endfunction()

# shoal_add_environment(NAME SOURCE) makes the object library shoal_env_NAME.
# Neither compiler may fuse a multiplication with an addition, or the back ends would round differently.
function(shoal_add_environment name source)
  set(target shoal_env_${name})
  cmake_path(ABSOLUTE_PATH source NORMALIZE)
  add_library(${target} OBJECT ${source})
  shoal_use_cxx20(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(${target} PRIVATE shoal::headers)
  target_compile_definitions(${target} PRIVATE SHOAL_ENVIRONMENT_NAME=${name})
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-math-errno;-Wno-psabi>"
    "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>")
  if(SHOAL_WITH_CUDA)
    file(CONFIGURE OUTPUT ${name}.cu CONTENT "#include \"@source@\"\n" @ONLY)
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu)
    target_compile_definitions(${target} PRIVATE SHOAL_ENVIRONMENT_HAS_CUDA)
  endif()
endfunction()
