# Tells CMake of QuRT, the DSP's system. Its defaults for other ELF systems suit it.

set(CMAKE_SHARED_LIBRARY_SONAME_C_FLAG "-Wl,-soname,")
