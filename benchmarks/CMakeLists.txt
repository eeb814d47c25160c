add_library(weft_peer_models STATIC peers/models.cpp peers/problem.cpp peers/published.cpp)
target_include_directories(weft_peer_models PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_peer_models PUBLIC weft::torch nlohmann_json::nlohmann_json)

add_executable(weft_time_steps peers/time_steps.cpp)
target_link_libraries(weft_time_steps PRIVATE weft_peer_models)

add_executable(weft_step_memory peers/step_memory.cpp)
target_link_libraries(weft_step_memory PRIVATE weft::torch)

add_executable(weft_time_ops peers/time_ops.cpp)
target_link_libraries(weft_time_ops PRIVATE weft::torch)

add_executable(weft_benchmarks main.cpp compiling.cpp convolution.cpp joins.cpp matmul.cpp recording.cpp race.cpp
                               scaling.cpp steps.cpp training.cpp)
target_link_libraries(weft_benchmarks PRIVATE weft_peer_models weft_command_line benchmark::benchmark ${DNNL_LIBRARY}
                                              ${CMAKE_DL_LIBS})
weft_compile_by_folder(weft_benchmarks)

# The machine's peak is that of fused multiply-adds.
set_source_files_properties(steps.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

# A program of its own, since it forks, and the other's caches and threads would come along.
add_executable(weft_changing_sizes changing_sizes.cpp)
target_include_directories(weft_changing_sizes PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_changing_sizes PRIVATE weft::weft benchmark::benchmark)

add_executable(weft_many_cores many_cores.cpp)
target_link_libraries(weft_many_cores PRIVATE weft_peer_models)

add_executable(weft_generation generation.cpp)
target_include_directories(weft_generation PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_generation PRIVATE weft::weft)

add_executable(weft_endurance endurance.cpp)
target_include_directories(weft_endurance PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_endurance PRIVATE weft::weft)

if(TARGET weft::distributed)
  add_executable(weft_data_parallel data_parallel.cpp)
  target_link_libraries(weft_data_parallel PRIVATE weft_peer_models weft::distributed)
endif()
