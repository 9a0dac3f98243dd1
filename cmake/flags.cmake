# Flags for shoal's own targets. None reaches a program that links shoal.
function(shoal_set_flags target)
  set(host_warnings -Wall -Wextra -Wshadow=local -Wno-psabi)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    list(REMOVE_ITEM host_warnings -Wshadow=local)
  endif()
  set(cuda_warnings -Xcompiler=-Wall,-Wextra)
  if(SHOAL_WERROR)
    list(APPEND host_warnings -Werror)
    list(APPEND cuda_warnings -Werror=all-warnings -Xcompiler=-Werror)
  endif()
  shoal_use_cxx20(${target})
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${host_warnings};-ffp-contract=off;-fno-math-errno;$<$<CONFIG:>:-O2>>"
    "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_warnings}>")
endfunction()
