# `cpack -G DEB` makes libweft-dev from whatever `cmake --install` would install.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME libweft-dev)
set(CPACK_PACKAGE_CONTACT "The weft project" CACHE STRING "The Maintainer field of the Debian package")
set(CPACK_PACKAGE_DESCRIPTION "Headers and static libraries for training models in C++20, in libtorch's API.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
# The libraries are static, so a user links what they need. asmjit is inside, and the rest are headers.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libstdc++-12-dev, libzip-dev, zlib1g-dev")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "liblapacke, libopenblas0")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "binutils, graphviz")
if(TARGET weft::distributed)
  string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS ", libopenmpi-dev, openmpi-bin")
endif()
include(CPack)
