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

# The build tree is a package too.
configure_file(cmake/shoal-config.cmake.in shoal-config.cmake @ONLY)
configure_file(cmake/shoal-environment.cmake shoal-environment.cmake COPYONLY)
export(EXPORT shoal-targets NAMESPACE shoal:: FILE ${PROJECT_BINARY_DIR}/shoal-targets.cmake)
# A program written against a release builds against every later one.
write_basic_package_version_file(shoal-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/shoal-config.cmake ${PROJECT_BINARY_DIR}/shoal-config-version.cmake
              cmake/shoal-environment.cmake
        DESTINATION ${package_folder})
