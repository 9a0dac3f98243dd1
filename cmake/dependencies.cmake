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

# For a library that has no package file. The pkg-config files of Cairo and Pango would ask for the headers of X11 as
# well. Further arguments are headers that its own include.
function(shoal_require_library name header debian_name)
  find_library(${name}_LIBRARY ${name})
  cmake_path(GET ${name}_LIBRARY PARENT_PATH folder)
  foreach(each IN ITEMS ${header} ${ARGN})
    string(MAKE_C_IDENTIFIER "FOLDER_OF_${each}" found)
    find_path(${found} ${each} HINTS ${folder}/../include ${folder} # so that conda's library gets conda's header
              PATH_SUFFIXES cairo pango-1.0 harfbuzz glib-2.0 glib-2.0/include)
    if(NOT ${found} OR NOT ${name}_LIBRARY)
      shoal_lacks(${name} ${debian_name})
    endif()
    list(APPEND includes ${${found}})
  endforeach()
  add_library(shoal_${name} UNKNOWN IMPORTED)
  set_target_properties(shoal_${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES "${includes}")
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
shoal_require_library(pangocairo-1.0 pango/pangocairo.h libpango1.0-dev cairo.h)
shoal_require_library(pango-1.0 pango/pango.h libpango1.0-dev hb.h)
shoal_require_library(gobject-2.0 glib-object.h libpango1.0-dev)
shoal_require_library(glib-2.0 glib.h libpango1.0-dev glibconfig.h)
shoal_require_library(zip zip.h libzip-dev)
shoal_require_library(isal isa-l/crc.h libisal-dev)
shoal_require(Boost libboost-dev)
if(SHOAL_TESTS)
  shoal_require(GTest "libgtest-dev and libgmock-dev")
  shoal_require(benchmark libbenchmark-dev)
endif()

if(NOT TARGET yaml-cpp::yaml-cpp) # before 0.8
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
