if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "shoal needs GCC 12 or later, not ${CMAKE_CXX_COMPILER_VERSION}. Set CXX, as in CXX=g++-12.")
endif()

macro(shoal_require package debian_name)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    message(FATAL_ERROR "shoal needs ${package} (on Debian and Ubuntu: ${debian_name}). `make` installs what is missing, "
                        "and environment.yml has it all for conda.")
  endif()
endmacro()

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
shoal_require(fmt libfmt-dev)
shoal_require(hwy libhwy-dev)
shoal_require(yaml-cpp libyaml-cpp-dev)
shoal_require(nlohmann_json nlohmann-json3-dev)
shoal_require(CLI11 libcli11-dev)
shoal_require(GIF libgif-dev)
if(POLICY CMP0167)
  cmake_policy(SET CMP0167 NEW) # Boost's own package file, in place of the module that CMake has dropped
endif()
shoal_require(Boost libboost-dev)
if(SHOAL_TESTS)
  shoal_require(GTest "libgtest-dev and libgmock-dev")
  shoal_require(benchmark libbenchmark-dev)
endif()

if(NOT TARGET yaml-cpp::yaml-cpp) # before 0.8
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
