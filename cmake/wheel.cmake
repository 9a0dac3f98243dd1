# SHOAL_PORTABLE_WHEEL: binaries for any Linux with glibc 2.28, which find NVIDIA's libraries in pip's packages.
if(NOT SHOAL_PORTABLE_WHEEL)
  return()
endif()

# Those systems' libstdc++ predates C++20. Each binary takes its own copy, and binds to its own functions, so that no
# object of that copy meets code of the system's.
add_link_options(-static-libstdc++ LINKER:--exclude-libs,ALL LINKER:-Bsymbolic-functions LINKER:--as-needed)

set(shoal_lib_to_nvidia ../../nvidia)
set(CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/${shoal_lib_to_nvidia}/cu13/lib)

install(FILES ${PROJECT_SOURCE_DIR}/scripts/wheel/fonts.conf $ENV{CONDA_PREFIX}/fonts/SourceCodePro-Bold.ttf
              $ENV{CONDA_PREFIX}/fonts/DejaVuSans.ttf DESTINATION ${CMAKE_INSTALL_DATADIR}/shoal/fonts)
