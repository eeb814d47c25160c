# Debian's libasmjit.a is compiled for executables: it reaches its own symbols and `stderr` by relative addresses,
# which a shared object allows only for hidden symbols that it defines itself. So the archive is linked into one
# object, with its symbols hidden and a `stderr` of its own, and that object joins `target`. Whatever links weft
# then needs neither asmjit nor any linker flag.
function(weft_embed_asmjit target)
  execute_process(COMMAND ${CMAKE_NM} --defined-only --extern-only ${ASMJIT_LIBRARY}
                  OUTPUT_VARIABLE listing ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "_Z[A-Za-z0-9_]*asmjit[A-Za-z0-9_]*" symbols "${listing}")
  list(REMOVE_DUPLICATES symbols)
  list(JOIN symbols "\n.hidden " hidden_symbols)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ASMJIT_LIBRARY})

  set(shim ${PROJECT_BINARY_DIR}/asmjit_shim.cpp)
  set(object ${PROJECT_BINARY_DIR}/asmjit.o)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/asmjit_shim.cpp.in ${shim} @ONLY)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${CMAKE_CXX_COMPILER} -O2 -fPIC -r -nostdlib ${shim} -o ${object} -Wl,--wrap=stderr
            -Wl,--whole-archive ${ASMJIT_LIBRARY} -Wl,--no-whole-archive
    DEPENDS ${shim} ${ASMJIT_LIBRARY}
    COMMENT "Making asmjit position-independent"
    VERBATIM)
  target_sources(${target} PRIVATE ${object})
endfunction()
