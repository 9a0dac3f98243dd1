if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "shoal needs GCC 12 or later, not ${CMAKE_CXX_COMPILER_VERSION}. Set CXX, as in CXX=g++-12.")
endif()

if(POLICY CMP0167)
  cmake_policy(SET CMP0167 NEW) # Boost's own package file, in place of the module that CMake has dropped
endif()

function(shoal_lacks package debian_name)
  message(FATAL_ERROR "shoal needs ${package} (on Debian and Ubuntu: ${debian_name}). `make` installs what is missing, "
                      "and environment.yml has it all for conda.")
endfunction()

macro(shoal_require package debian_name)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    shoal_lacks(${package} "${debian_name}")
  endif()
endmacro()

# For a library that has no package file. Cairo's pkg-config file would ask for the headers of X11 as well.
function(shoal_require_library name header debian_name)
  find_library(${name}_LIBRARY ${name})
  cmake_path(GET ${name}_LIBRARY PARENT_PATH folder)
  find_path(${name}_INCLUDE_DIR ${header} HINTS ${folder}/../include) # so that conda's library gets conda's header
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    shoal_lacks(${name} ${debian_name})
  endif()
  add_library(shoal_${name} UNKNOWN IMPORTED)
  set_target_properties(shoal_${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
shoal_require(fmt libfmt-dev)
shoal_require(hwy libhwy-dev)
shoal_require(yaml-cpp libyaml-cpp-dev)
shoal_require(nlohmann_json nlohmann-json3-dev)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h) # for its Unicode streams; its package files disagree on names
if(NOT RAPIDJSON_INCLUDE_DIR)
  shoal_lacks(RapidJSON rapidjson-dev)
endif()
shoal_require(CLI11 libcli11-dev)
shoal_require(GIF libgif-dev)
shoal_require_library(cairo cairo/cairo.h libcairo2-dev)
shoal_require_library(isal isa-l/crc.h libisal-dev)
shoal_require(Boost libboost-dev)
if(SHOAL_TESTS)
  shoal_require(GTest "libgtest-dev and libgmock-dev")
  shoal_require(benchmark libbenchmark-dev)
endif()

if(NOT TARGET yaml-cpp::yaml-cpp) # before 0.8
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
