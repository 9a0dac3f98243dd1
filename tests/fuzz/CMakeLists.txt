# Each NAME_fuzzer.cpp is a program, which starts from the inputs in seeds/NAME.

# The fuzzers steer by the engine's branches; counting those of the kernels would only slow them.
get_directory_property(engine_folders DIRECTORY ${PROJECT_SOURCE_DIR}/engine BUILDSYSTEM_TARGETS)
foreach(folder IN LISTS engine_folders)
  target_compile_options(${folder} PRIVATE -fsanitize=fuzzer-no-link,float-cast-overflow)
endforeach()

add_library(shoal_fuzzing OBJECT fuzzing.cpp)
shoal_set_flags(shoal_fuzzing)
target_link_libraries(shoal_fuzzing PUBLIC shoal::shoal shoal_internal nlohmann_json::nlohmann_json)
target_link_options(shoal_fuzzing PUBLIC -fsanitize=fuzzer)

add_custom_target(shoal_fuzzers)
file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  shoal_set_flags(${name})
  target_link_libraries(${name} PRIVATE shoal_fuzzing)
  add_dependencies(shoal_fuzzers ${name})
endforeach()
