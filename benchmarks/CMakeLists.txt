# Debian's oneDNN takes its threads from OpenMP, through which the matmul benchmark holds it to one.
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_executable(weft_benchmarks main.cpp compiling.cpp joins.cpp matmul.cpp recording.cpp race.cpp scaling.cpp
                               training.cpp)
target_include_directories(weft_benchmarks PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_benchmarks PRIVATE weft::weft benchmark::benchmark ${DNNL_LIBRARY} OpenMP::OpenMP_CXX)

# A program of its own, since it forks, and the other's caches and threads would come along.
add_executable(weft_changing_sizes changing_sizes.cpp)
target_include_directories(weft_changing_sizes PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_changing_sizes PRIVATE weft::weft benchmark::benchmark)
