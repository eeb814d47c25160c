include(GoogleTest)

add_executable(examples_tests fashion_test.cpp text_and_physics_test.cpp)
add_dependencies(examples_tests ${examples})
target_include_directories(examples_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(examples_tests PRIVATE EXAMPLES_FOLDER="$<TARGET_FILE_DIR:fashion_mlp>")
target_compile_options(examples_tests PRIVATE -O1)
target_link_libraries(examples_tests PRIVATE ZLIB::ZLIB GTest::gmock GTest::gtest_main)
gtest_discover_tests(examples_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
