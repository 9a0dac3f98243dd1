# cmake -B build -DCMAKE_PREFIX_PATH=WHERE_SHOAL_IS && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.25)
project(shoal_examples LANGUAGES CXX)

if(NOT TARGET shoal::shoal)
  find_package(shoal REQUIRED)
endif()
enable_testing()

foreach(name step_a_batch train_with_a_callback game_loop custom_environment)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE shoal::shoal)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# The only line that uses nvcc, and only where there is one.
shoal_add_environment(recall recall/recall.cpp INTO custom_environment)

set_tests_properties(train_with_a_callback PROPERTIES FIXTURES_SETUP trained)
set_tests_properties(game_loop PROPERTIES FIXTURES_REQUIRED trained)
