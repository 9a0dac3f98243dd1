function(shoal_add_built_in name source)
  shoal_add_environment(${name} ${source})
  shoal_set_flags(shoal_env_${name})
  target_sources(shoal PRIVATE $<TARGET_OBJECTS:shoal_env_${name}>)
  set(declarations "${declarations}extern \"C\" const EnvEntry* shoal_environment_${name}();\n" PARENT_SCOPE)
  set(entries "${entries}shoal_environment_${name}(), " PARENT_SCOPE)
endfunction()

shoal_add_built_in(tag_gridworld tag/gridworld.cpp)
shoal_add_built_in(tag_continuous tag/continuous.cpp)
shoal_add_built_in(mpe_spread mpe/spread.cpp)

configure_file(built_in.cpp.in built_in.cpp @ONLY)
target_sources(shoal PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/built_in.cpp)
