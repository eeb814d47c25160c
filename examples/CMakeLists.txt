add_library(example_support STATIC support/command_line.cpp support/flags.cpp support/progress.cpp support/report.cpp)
target_include_directories(example_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(example_support PUBLIC weft::weft)
weft_compile_by_folder(example_support)

set(examples fashion_mlp fashion_lstm fashion_moe fashion_cnn text_transformer heat_pinn)
foreach(example IN LISTS examples)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE example_support)
endforeach()

if(TARGET weft::distributed)
  foreach(example IN ITEMS fashion_parallel sharded_stencil)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE example_support weft::distributed)
  endforeach()
endif()

add_executable(split_cat_graph split_cat_graph.cpp)
target_link_libraries(split_cat_graph PRIVATE weft::weft)

if(WEFT_BUILD_TESTS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/examples ${PROJECT_BINARY_DIR}/tests/examples)
endif()
