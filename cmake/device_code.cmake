# Builds the hand-written CUDA in jit/cuda/device/ into the library, as text. An edit to it configures the project again.

function(weft_embed_device_code target)
  set(texts "")
  # In the order of DeviceFile.
  foreach(name IN ITEMS jobs elements loops reductions scans sorts scatters matmuls sizes tensor_cores short_matmuls attention)
    set(file ${PROJECT_SOURCE_DIR}/jit/cuda/device/${name}.cuh)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} text)
    string(APPEND texts "R\"weft_code(${text})weft_code\",\n")
  endforeach()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/device_code.cpp.in ${PROJECT_BINARY_DIR}/device_code.cpp @ONLY)
  target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/device_code.cpp)
endfunction()
