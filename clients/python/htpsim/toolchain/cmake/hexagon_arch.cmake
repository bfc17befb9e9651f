# Sets HEXAGON_ARCH from DSP_VERSION, such as v73, for a toolchain file.

if(DSP_VERSION)
    set(HEXAGON_ARCH "${DSP_VERSION}")
elseif(NOT HEXAGON_ARCH)
    set(HEXAGON_ARCH v68)
endif()

# CMake looks here for Platform/QURT.cmake.
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")
