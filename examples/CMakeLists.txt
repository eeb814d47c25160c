add_library(example_support STATIC support/flags.cpp support/progress.cpp support/report.cpp)
target_link_libraries(example_support PUBLIC weft_command_line)
weft_compile_by_folder(example_support)

set(examples fashion_mlp fashion_lstm fashion_moe fashion_cnn fashion_resnet text_transformer heat_pinn)
foreach(example IN LISTS examples)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE example_support)
endforeach()

add_library(language_models STATIC finetune/generate.cpp finetune/gpt2.cpp finetune/language_model.cpp
  finetune/layers.cpp finetune/llama.cpp finetune/regex.cpp finetune/tokenizer.cpp)
target_include_directories(language_models SYSTEM PRIVATE ${PCRE2_INCLUDE_DIR})
target_link_libraries(language_models PUBLIC example_support nlohmann_json::nlohmann_json PRIVATE ${PCRE2_LIBRARY})
weft_compile_by_folder(language_models)
add_executable(finetune finetune/main.cpp)
target_link_libraries(finetune PRIVATE language_models)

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
