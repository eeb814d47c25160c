# weft's side of scripts/oracle.
add_library(oracle_cases OBJECT cases.cpp judge.cpp record.cpp)
add_executable(compare_cases compare_cases.cpp)
add_executable(judge_test judge_test.cpp)
# scripts/oracle builds this on libtorch. Here it tells the linter how the file is compiled.
add_library(record_cases OBJECT EXCLUDE_FROM_ALL record_cases.cpp)

foreach(target IN ITEMS oracle_cases compare_cases judge_test record_cases)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE weft::weft)
endforeach()
target_link_libraries(compare_cases PRIVATE oracle_cases test_cases)
target_link_libraries(judge_test PRIVATE oracle_cases test_cases GTest::gmock test_main)
add_test(NAME Oracle.judge COMMAND judge_test)
