# These tests run on whichever driver is found. Here that is the mock driver; scripts/gpu-check runs them on a real one.
add_subdirectory(mock)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(cuda_tests ${sources} signatures.cpp)
add_dependencies(cuda_tests mock_cuda mock_nvrtc mock_cublas mock_cublasLt mock_cudnn mock_cufft mock_cusolver)
target_include_directories(cuda_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(cuda_tests PRIVATE -O0)
target_link_libraries(cuda_tests PRIVATE test_cases weft::weft GTest::gmock test_main)
weft_compile_by_folder(cuda_tests)

find_path(CUDA_HEADERS nvrtc.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(CUDA_HEADERS)
  target_include_directories(cuda_tests SYSTEM PRIVATE ${CUDA_HEADERS})
endif()

# The tests leave their programs in one folder. It is emptied first, and afterwards the real NVRTC is given them all.
set(programs ${CMAKE_CURRENT_BINARY_DIR}/programs)
set(on_mock ${CMAKE_CURRENT_SOURCE_DIR}/mock/run.sh ${CMAKE_CURRENT_BINARY_DIR}/mock)
set_target_properties(cuda_tests PROPERTIES CROSSCOMPILING_EMULATOR "${on_mock};${programs}")
gtest_discover_tests(cuda_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_PREFIX Cuda.
                     PROPERTIES FIXTURES_REQUIRED cuda_programs)

add_executable(cuda_whole_steps whole_steps.cpp)
add_dependencies(cuda_whole_steps cuda_tests)
target_include_directories(cuda_whole_steps PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(cuda_whole_steps PRIVATE -O0)
target_link_libraries(cuda_whole_steps PRIVATE weft::weft GTest::gmock test_main)
add_test(NAME Cuda.whole_steps COMMAND ${on_mock} ${programs} $<TARGET_FILE:cuda_whole_steps>)
set_tests_properties(Cuda.whole_steps PROPERTIES FIXTURES_REQUIRED cuda_programs ENVIRONMENT MOCK_CUDA_NO_WORK=1)

add_test(NAME Cuda.forget_programs COMMAND ${CMAKE_COMMAND} -E rm -rf ${programs})
set_tests_properties(Cuda.forget_programs PROPERTIES FIXTURES_SETUP cuda_programs)

# Without the toolkit, the tests of the real NVRTC are skipped.
set(compile_for_gpus ${CMAKE_CURRENT_SOURCE_DIR}/compile_for_gpus.py)
add_test(NAME Cuda.real_nvrtc_compiles_every_kernel COMMAND ${compile_for_gpus} ${programs})
set_tests_properties(Cuda.real_nvrtc_compiles_every_kernel
                     PROPERTIES FIXTURES_CLEANUP cuda_programs SKIP_RETURN_CODE 77 RUN_SERIAL ON TIMEOUT 7200)

if(WEFT_BUILD_BENCHMARKS)
  add_test(NAME Cuda.benchmark_steps_spill_no_registers
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/spills_test.sh ${CMAKE_CURRENT_BINARY_DIR} $<TARGET_FILE:weft_benchmarks>)
  set_tests_properties(Cuda.benchmark_steps_spill_no_registers PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(WEFT_BUILD_EXAMPLES)
  add_test(NAME Cuda.examples COMMAND ${on_mock} ${programs} $<TARGET_FILE:examples_tests> --gtest_filter=*OnAGpu*)
  set_tests_properties(Cuda.examples PROPERTIES FIXTURES_REQUIRED cuda_programs ENVIRONMENT WEFT_TEST_GPU=1)
endif()
