# SHOAL_SANITIZE: AddressSanitizer and UBSan in everything, and the fuzzers of tests/fuzz.
if(NOT SHOAL_SANITIZE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang OR SHOAL_WITH_CUDA)
  message(FATAL_ERROR "SHOAL_SANITIZE needs Clang, for its libFuzzer, and no CUDA: "
                      "-DCMAKE_CXX_COMPILER=clang++ -DSHOAL_CUDA=OFF")
endif()

set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer")
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
# The math functions convert a NaN to an integer whose value does not matter. tests/fuzz turns this on for the engine.
add_compile_options(-fno-sanitize=float-cast-overflow)
add_link_options(-fsanitize=address,undefined)
link_libraries(atomic) # Clang calls it for a std::atomic of two integers
