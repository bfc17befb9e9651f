# A toolchain file that builds a project's shared libraries as skels. Set DSP_VERSION, such as v73.

set(CMAKE_SYSTEM_NAME QURT)
set(CMAKE_SYSTEM_PROCESSOR Hexagon)
include("${CMAKE_CURRENT_LIST_DIR}/hexagon_arch.cmake")

get_filename_component(HEXAGON_SDK_ROOT "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
set(HEXAGON_TOOLS_ROOT "${HEXAGON_SDK_ROOT}/tools/HEXAGON_Tools/htpsim")
set(CMAKE_C_COMPILER "${HEXAGON_TOOLS_ROOT}/Tools/bin/hexagon-clang")
set(CMAKE_CXX_COMPILER "${HEXAGON_TOOLS_ROOT}/Tools/bin/hexagon-clang++")
set(CMAKE_AR "${HEXAGON_TOOLS_ROOT}/Tools/bin/hexagon-ar" CACHE FILEPATH "The archiver")
set(CMAKE_RANLIB "${HEXAGON_TOOLS_ROOT}/Tools/bin/hexagon-ranlib" CACHE FILEPATH "Its indexer")
set(CMAKE_C_FLAGS_INIT "-m${HEXAGON_ARCH} -mhvx")
set(CMAKE_CXX_FLAGS_INIT "-m${HEXAGON_ARCH} -mhvx")
