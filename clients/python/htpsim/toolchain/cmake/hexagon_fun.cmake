# The functions that projects call from the Hexagon SDK's file of this name.

# Writes NAME.h, NAME_stub.c and NAME_skel.c in the current build folder, before `target` is built.
function(build_idl idl_file target)
    get_filename_component(idl "${idl_file}" ABSOLUTE)
    get_filename_component(name "${idl_file}" NAME_WLE)
    set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}")
    # A stub and a skeleton in one folder share one run.
    string(MD5 folder_digest "${CMAKE_CURRENT_BINARY_DIR}")
    set(generator "${name}_idl_${folder_digest}")
    if(NOT TARGET ${generator})
        add_custom_command(
            OUTPUT "${stem}.h" "${stem}_stub.c" "${stem}_skel.c"
            COMMAND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../ipc/fastrpc/qaic/bin/qaic"
                -I "${CMAKE_CURRENT_SOURCE_DIR}" -o "${CMAKE_CURRENT_BINARY_DIR}" "${idl}"
            DEPENDS "${idl}"
            VERBATIM)
        add_custom_target(${generator} DEPENDS "${stem}.h" "${stem}_stub.c" "${stem}_skel.c")
    endif()
    add_dependencies(${target} ${generator})
    target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

# Host code is written for Arm, where GCC has `__fp16`. On x86 it has that type by another name.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    add_compile_definitions(
        $<$<OR:$<COMPILE_LANG_AND_ID:C,GNU>,$<COMPILE_LANG_AND_ID:CXX,GNU>>:__fp16=_Float16>)
endif()
