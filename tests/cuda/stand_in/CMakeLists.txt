# The three libraries have NVIDIA's file names, so LD_LIBRARY_PATH is all that it takes to put them under a program.
function(weft_stand_in name version)
  add_library(stand_in_${name} SHARED ${ARGN})
  target_include_directories(stand_in_${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  # The sanitizers cannot follow a fiber from one stack to another.
  target_compile_options(stand_in_${name} PRIVATE -fno-sanitize=all -O2)
  set_target_properties(stand_in_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version})
endfunction()

weft_stand_in(cuda 1 driver.cpp grid.cpp memory.cpp modules.cpp)
weft_stand_in(nvrtc 13 nvrtc.cpp)
weft_stand_in(cublas 13 cublas.cpp)
target_link_libraries(stand_in_cuda PRIVATE Boost::context ${CMAKE_DL_LIBS})
target_link_libraries(stand_in_nvrtc PRIVATE stand_in_cuda)
target_link_libraries(stand_in_cublas PRIVATE stand_in_cuda)

# Kernels are built with g++'s flags, whichever compiler builds weft.
find_program(STAND_IN_COMPILER g++ REQUIRED)
target_compile_definitions(stand_in_nvrtc PRIVATE STAND_IN_COMPILER="${STAND_IN_COMPILER}"
                                                  STAND_IN_LANGUAGE="${CMAKE_CURRENT_SOURCE_DIR}/language.cuh")
