add_executable(threads_tests sole_thread_test.cpp training_test.cpp)
gtest_discover_tests(threads_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_PREFIX Threads.)

# For ThreadSanitizer, one program has these tests, and those of the layers whose names speak of threads.
add_executable(race_tests EXCLUDE_FROM_ALL sole_thread_test.cpp training_test.cpp ../jit/x86/loop_check.cpp)
set_target_properties(race_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
foreach(layer IN LISTS WEFT_LAYERS)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ../${layer}/*_test.cpp)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} threaded REGEX "^TEST.*(Thread|Workers|ParallelFor)" LIMIT_COUNT 1)
    if(threaded)
      target_sources(race_tests PRIVATE ${source})
    endif()
  endforeach()
endforeach()

target_link_libraries(race_tests PRIVATE nlohmann_json::nlohmann_json)
weft_compile_by_folder(race_tests)

foreach(target IN ITEMS threads_tests race_tests)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE weft::weft Boost::headers ZLIB::ZLIB GTest::gmock test_main)
endforeach()

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  gtest_discover_tests(race_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_PREFIX Races.
                       TEST_FILTER "*Thread*:*Workers*:ParallelFor.*" PROPERTIES LABELS races)
endif()
