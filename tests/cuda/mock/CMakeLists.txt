# The libraries have NVIDIA's file names, so LD_LIBRARY_PATH is all that it takes to put them under a program.
function(weft_mock_library name version)
  add_library(mock_${name} SHARED ${ARGN})
  target_include_directories(mock_${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  # The sanitizers cannot follow a fiber from one stack to another.
  target_compile_options(mock_${name} PRIVATE -fno-sanitize=all -O2)
  set_target_properties(mock_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version})
endfunction()

weft_mock_library(cuda 1 driver.cpp grid.cpp memory.cpp modules.cpp)
weft_mock_library(nvrtc 13 nvrtc.cpp)
weft_mock_library(cublas 13 cublas.cpp)
weft_mock_library(cublasLt 13 cublas_lt.cpp ${PROJECT_SOURCE_DIR}/kernels/element.cpp)
weft_mock_library(cudnn 9 cudnn.cpp ${PROJECT_SOURCE_DIR}/kernels/element.cpp)
weft_mock_library(cufft 12 cufft.cpp)
weft_mock_library(cusolver 12 cusolver.cpp ${PROJECT_SOURCE_DIR}/kernels/lapack.cpp)
target_link_libraries(mock_cuda PRIVATE Boost::context ${CMAKE_DL_LIBS})
foreach(name IN ITEMS nvrtc cublas cublasLt cudnn cufft cusolver)
  target_link_libraries(mock_${name} PRIVATE mock_cuda)
endforeach()

# Kernels are built with g++'s flags, whichever compiler builds weft.
find_program(MOCK_CUDA_COMPILER g++ REQUIRED)
target_compile_definitions(mock_nvrtc PRIVATE MOCK_CUDA_COMPILER="${MOCK_CUDA_COMPILER}"
                                                  MOCK_CUDA_LANGUAGE="${CMAKE_CURRENT_SOURCE_DIR}/language.cuh")
