# A user's project that trains across processes.
cmake_minimum_required(VERSION 3.25)
project(distributed_user LANGUAGES CXX)

find_package(weft 0.1 REQUIRED COMPONENTS distributed)
add_executable(sum sum.cpp)
target_link_libraries(sum PRIVATE weft::distributed)
