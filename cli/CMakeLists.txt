file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(shoal_cli ${sources})
shoal_set_flags(shoal_cli)
set_target_properties(shoal_cli PROPERTIES OUTPUT_NAME shoal)
target_compile_options(shoal_cli PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(shoal_cli PRIVATE shoal::shoal Boost::headers CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
                      yaml-cpp::yaml-cpp)
add_dependencies(shoal_cli shoal ${shoal_module_targets})

# `shoal new` and `shoal completion` carry their files within them.
shoal_embed(shoal_cli template/CMakeLists.txt.in template/config.yaml template/environment.cpp
            shells/completion.bash shells/completion.zsh shells/completion.fish)
