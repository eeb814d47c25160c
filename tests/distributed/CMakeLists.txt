add_executable(distributed_suite collectives_test.cpp exceptions_test.cpp training_test.cpp)
add_executable(failing_job failing_job.cpp)
add_library(distributed_gpu_tests OBJECT gpu_test.cpp)
add_executable(cuda_aware_suite cuda_aware_mpi.cpp)
foreach(program IN ITEMS distributed_suite failing_job distributed_gpu_tests cuda_aware_suite)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${program} PRIVATE -O0)
  target_link_libraries(${program} PRIVATE weft::distributed)
endforeach()
target_link_libraries(distributed_suite PRIVATE distributed_gpu_tests GTest::gmock test_main)
target_link_libraries(cuda_aware_suite PRIVATE distributed_gpu_tests mock_cuda MPI::MPI_CXX GTest::gmock test_main)
target_link_libraries(failing_job PRIVATE MPI::MPI_CXX)
weft_compile_by_folder(distributed_suite)

set(here ${CMAKE_CURRENT_SOURCE_DIR})
foreach(ranks IN ITEMS 1 2 4)
  add_test(NAME Distributed.on_${ranks}_ranks COMMAND ${here}/launch.sh ${ranks} $<TARGET_FILE:distributed_suite>)
endforeach()
add_test(NAME Distributed.in_eager_mode COMMAND ${here}/launch.sh 3 $<TARGET_FILE:distributed_suite> --gtest_filter=-Laziness.*)
set_property(TEST Distributed.in_eager_mode PROPERTY ENVIRONMENT WEFT_MODE=eager)

function(weft_test_on_mock name ranks program)
  add_test(NAME Distributed.${name}
           COMMAND ${here}/../cuda/mock/run.sh ${PROJECT_BINARY_DIR}/tests/cuda/mock
                   ${CMAKE_CURRENT_BINARY_DIR}/${name} ${here}/launch.sh ${ranks} $<TARGET_FILE:${program}>
                   --gtest_filter=OnAGpu.*)
  set_property(TEST Distributed.${name} PROPERTY FAIL_REGULAR_EXPRESSION SKIPPED)
endfunction()
weft_test_on_mock(with_cuda_aware_mpi 2 cuda_aware_suite)
weft_test_on_mock(staged_through_the_host 2 cuda_aware_suite)
set_property(TEST Distributed.staged_through_the_host PROPERTY ENVIRONMENT WEFT_MPI_CUDA_AWARE=0)

add_test(NAME Distributed.failing_jobs COMMAND ${here}/failing_jobs_test.sh $<TARGET_FILE:failing_job>)
if(WEFT_BUILD_EXAMPLES)
  add_test(NAME Distributed.examples COMMAND ${here}/examples_test.py ${PROJECT_BINARY_DIR}/examples)
endif()

add_test(NAME Package.distributed COMMAND ${here}/../package/run.sh distributed ${PROJECT_BINARY_DIR})
set_property(TEST Package.distributed PROPERTY ENVIRONMENT
             "CMAKE=${CMAKE_COMMAND}" "CXX=${CMAKE_CXX_COMPILER}" "CXXFLAGS=${CMAKE_CXX_FLAGS}")
# This is never built. It tells the linter how that program is compiled.
add_library(distributed_user OBJECT EXCLUDE_FROM_ALL ../package/distributed_user/sum.cpp)
target_link_libraries(distributed_user PRIVATE weft::distributed)
