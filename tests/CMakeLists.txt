include(GoogleTest)

add_library(test_main STATIC support/main.cpp)
target_link_libraries(test_main PUBLIC weft::weft GTest::gtest)

# The op table and the random programs, which the tests of the CPU and of CUDA share.
file(GLOB shared_sources CONFIGURE_DEPENDS ops/*.cpp runtime/programs/*.cpp)
list(FILTER shared_sources EXCLUDE REGEX "_test\\.cpp$")
add_library(test_cases OBJECT ${shared_sources})
target_include_directories(test_cases PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(test_cases PRIVATE -O1)
target_link_libraries(test_cases PRIVATE weft::weft)
weft_compile_by_folder(test_cases)

# One program for each folder, named after the source folder that it tests.
foreach(layer IN LISTS WEFT_LAYERS)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  list(REMOVE_ITEM sources ${shared_sources})
  add_executable(${layer}_tests ${sources})
  target_include_directories(${layer}_tests PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${layer}_tests PRIVATE TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
  target_compile_options(${layer}_tests PRIVATE -O1)
  target_link_libraries(${layer}_tests PRIVATE weft::weft Boost::headers ZLIB::ZLIB GTest::gmock test_main)
  weft_compile_by_folder(${layer}_tests)
  gtest_discover_tests(${layer}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS layers)
endforeach()

target_link_libraries(runtime_tests PRIVATE test_cases)
target_link_libraries(ops_tests PRIVATE test_cases)
target_link_libraries(inspect_tests PRIVATE nlohmann_json::nlohmann_json)

# These spend their time in the library, so optimising them would only slow the build.
target_compile_options(inspect_tests PRIVATE -O0)
target_compile_options(runtime_tests PRIVATE -O0)
target_compile_options(ops_tests PRIVATE -O0)
target_compile_options(nn_tests PRIVATE -O0)

set_source_files_properties(inspect/dump/source_lines_test.cpp PROPERTIES COMPILE_OPTIONS -g)

# This is never built. It tells the linter how that program is compiled.
add_library(libtorch_user OBJECT EXCLUDE_FROM_ALL package/libtorch_user/train.cpp package/libtorch_user/habits.cpp files/make.cpp)
target_link_libraries(libtorch_user PRIVATE weft::torch)

# The consumers are compiled as the library was, or a sanitizer's runtime would be missing.
foreach(route find_package pkg_config deb as_torch)
  add_test(NAME Package.${route} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/run.sh ${route} ${PROJECT_BINARY_DIR})
  set_property(TEST Package.${route} PROPERTY SKIP_RETURN_CODE 77)
  set_property(TEST Package.${route} PROPERTY ENVIRONMENT
               "CMAKE=${CMAKE_COMMAND}" "CXX=${CMAKE_CXX_COMPILER}" "CXXFLAGS=${CMAKE_CXX_FLAGS}")
endforeach()

foreach(script check_definitions check_includes packages)
  add_test(NAME Scripts.${script} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/${script}_test.sh)
endforeach()

find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME Scripts.benchmark_report
           COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/scripts/benchmark_report_test.py)
endif()

# The other tests set a seed, so this one needs a program of its own.
add_executable(print_draw unseeded/print_draw.cpp)
target_link_libraries(print_draw PRIVATE weft::weft)
add_test(NAME Unseeded.runs_differ COMMAND sh -ec "a=$($0); b=$($0); [ $a != $b ]" $<TARGET_FILE:print_draw>)

# Without Chromium, this test is skipped.
add_executable(make_pages page/make_pages.cpp)
target_include_directories(make_pages PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(make_pages PRIVATE -O1)
target_link_libraries(make_pages PRIVATE weft::weft)
add_test(NAME Page.in_chromium COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/page/page_test.py $<TARGET_FILE:make_pages>)
set_tests_properties(Page.in_chromium PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT PYTHONDONTWRITEBYTECODE=1)

add_subdirectory(cuda)
add_subdirectory(docs)
add_subdirectory(fuzz)
add_subdirectory(limits)
add_subdirectory(oracle)
add_subdirectory(replay)
add_subdirectory(threads)
if(TARGET weft::distributed)
  add_subdirectory(distributed)
endif()
