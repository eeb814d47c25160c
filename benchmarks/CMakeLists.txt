# Debian's oneDNN takes its threads from OpenMP, through which the matmul benchmark holds it to one.
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_executable(weft_benchmarks main.cpp compiling.cpp joins.cpp matmul.cpp recording.cpp race.cpp scaling.cpp
                               training.cpp)
target_include_directories(weft_benchmarks PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_benchmarks PRIVATE weft::weft benchmark::benchmark ${DNNL_LIBRARY} OpenMP::OpenMP_CXX)
