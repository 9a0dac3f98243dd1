include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
if(NOT SHOAL_WITH_CUDA)
  list(FILTER sources EXCLUDE REGEX streams_test)
endif()
add_executable(shoal_tests ${sources} support/device_calls.cpp support/fixtures.cpp support/problem.cpp support/reference.cpp
               support/reference_layers.cpp)
shoal_device_sources(shoal_tests support/device_calls.cpp)
shoal_set_flags(shoal_tests)
target_compile_options(shoal_tests PRIVATE $<$<CONFIG:Release>:-O0>) # compiles in half the time
set_source_files_properties(support/reference.cpp support/reference_layers.cpp PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(support/fixtures.cpp PROPERTIES COMPILE_DEFINITIONS SHOAL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_include_directories(shoal_tests PRIVATE .)
target_link_libraries(shoal_tests PRIVATE shoal::shoal shoal_internal GTest::gmock_main nlohmann_json::nlohmann_json
                      $<TARGET_NAME_IF_EXISTS:shoal_cuda>)

function(add_test_environment name source)
  shoal_build_environment(${name} ${source} INTO shoal_tests)
  shoal_set_flags(shoal_env_${name})
endfunction()
foreach(name bazaar clock crowd easel faulty metronome mosaic swarm)
  add_test_environment(test_${name} support/${name}_env.cpp)
endforeach()
add_test_environment(test_relay support/relay_env.cpp)
add_test_environment(test_relay_floats support/relay_env.cpp)
target_compile_definitions(shoal_env_test_relay PRIVATE RELAY_OBSERVATION=bool)
target_compile_definitions(shoal_env_test_relay_floats PRIVATE RELAY_OBSERVATION=float)
add_test_environment(recall ../examples/recall/recall.cpp)

# The examples are a project of their own, which tests/cli builds. This puts them before the warnings and clang-tidy.
file(GLOB examples CONFIGURE_DEPENDS ../examples/*.cpp)
add_library(shoal_examples OBJECT ${examples})
shoal_set_flags(shoal_examples)
target_link_libraries(shoal_examples PRIVATE shoal::headers)

# What tests/full compares with other implementations.
foreach(name print_starts dump_training)
  add_executable(${name} support/${name}.cpp)
  shoal_set_flags(${name})
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O0>)
  target_link_libraries(${name} PRIVATE shoal::shoal shoal_internal)
endforeach()

if(SHOAL_SANITIZE)
  # This build exists only to be tested, so its time counts as the tests' own.
  foreach(folder base sim algorithms train report api)
    target_precompile_headers(shoal_engine_${folder} PRIVATE <filesystem> <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>)
  endforeach()
  target_precompile_headers(shoal_tests PRIVATE <filesystem> <random> <gmock/gmock.h>)
  set_source_files_properties(support/reference.cpp support/reference_layers.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_FLAGS -fno-sanitize=all)
  set_source_files_properties(support/device_calls.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON) # it is optimised
  add_subdirectory(fuzz)
  set(timeout 3000) # the auditor is over ten times as slow
else()
  set(timeout 600)
endif()

# A test needs a GPU if its name says "cuda".
gtest_discover_tests(shoal_tests TEST_FILTER "-*cuda*" NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
                     PROPERTIES TIMEOUT ${timeout})
gtest_discover_tests(shoal_tests TEST_FILTER "*cuda*" NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
                     PROPERTIES LABELS gpu TIMEOUT 1200)

find_program(SHOAL_PYTEST NAMES pytest pytest-3)
if(NOT SHOAL_PYTEST)
  message(STATUS "shoal: pytest was not found, so the command line goes untested")
  return()
endif()
file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.py)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  add_test(NAME cli.${name} COMMAND ${SHOAL_PYTEST} -q -rs -p no:cacheprovider ${script})
  set_tests_properties(cli.${name} PROPERTIES
    ENVIRONMENT "SHOAL_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1"
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in" TIMEOUT 1200)
endforeach()
set_tests_properties(cli.test_ranks PROPERTIES RUN_SERIAL ON) # ranks that wait for a core wait for each other
