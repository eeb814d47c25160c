# Runs random programs that were printed as C++: the file that WEFT_REPLAY names, or else a sample, as a test of printing.
set(WEFT_REPLAY "" CACHE FILEPATH "A random program that a test printed")

set(source ${WEFT_REPLAY})
if(NOT source)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/sample.cpp)
  add_custom_command(OUTPUT ${source} COMMAND print_programs 40 ${source} DEPENDS print_programs)
  add_test(NAME Replay.printed_programs_are_the_generated_ones COMMAND replay --as-generated)
endif()

add_executable(print_programs print_programs.cpp)
add_executable(replay replay.cpp ${source})
foreach(program IN ITEMS print_programs replay)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${program} PRIVATE -O0)
  target_link_libraries(${program} PRIVATE test_cases weft::weft)
endforeach()
