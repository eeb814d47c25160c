# These tests change their process: they replace its allocators, fork it, limit it and end it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(limits_tests ${sources})
target_include_directories(limits_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(limits_tests PRIVATE -O0)
target_link_libraries(limits_tests PRIVATE weft::weft GTest::gmock GTest::gtest_main)
target_link_options(limits_tests PRIVATE LINKER:--wrap=malloc,--wrap=realloc,--wrap=posix_memalign,--wrap=mmap)
weft_precompile_headers(limits_tests <gmock/gmock.h> <weft/weft.hpp>)
gtest_discover_tests(limits_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_PREFIX Limits.)
