include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/shoal)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR} OUTPUT_VARIABLE bin_to_lib)
set_target_properties(shoal_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
# Toolkits and conda environments lie outside the loader's path.
set_target_properties(shoal shoal_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS shoal shoal_headers EXPORT shoal-targets)
install(TARGETS shoal_cli)
install(DIRECTORY engine/include/shoal kernels/include/shoal TYPE INCLUDE)
install(DIRECTORY configs DESTINATION ${CMAKE_INSTALL_DATADIR}/shoal)
install(FILES LICENSE TYPE DOC)
install(EXPORT shoal-targets NAMESPACE shoal:: DESTINATION ${package_folder})

configure_package_config_file(cmake/shoal-config.cmake.in shoal-config.cmake INSTALL_DESTINATION ${package_folder})
# A program written against a release builds against every later one.
write_basic_package_version_file(shoal-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/shoal-config.cmake ${PROJECT_BINARY_DIR}/shoal-config-version.cmake
        DESTINATION ${package_folder})
