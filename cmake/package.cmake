# The files that find_package(shoal) reads, and the configs. With them the build tree is a package too.
include(CMakePackageConfigHelpers)

configure_file(cmake/shoal-config.cmake shoal-config.cmake COPYONLY)
configure_file(cmake/shoal-environment.cmake shoal-environment.cmake COPYONLY)
export(TARGETS shoal shoal_headers NAMESPACE shoal:: FILE ${PROJECT_BINARY_DIR}/shoal-targets.cmake)
# A program written against a release builds against every later one.
write_basic_package_version_file(shoal-config-version.cmake VERSION ${PROJECT_VERSION} COMPATIBILITY AnyNewerVersion)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs ${PROJECT_BINARY_DIR}/shipped-configs SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/shipped-headers SYMBOLIC)
