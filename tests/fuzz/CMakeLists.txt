add_library(ferry_fuzz_targets OBJECT amqp_targets.cpp channel_target.cpp data_folder_targets.cpp
    gateway_targets.cpp node_targets.cpp store_targets.cpp text_targets.cpp libfuzzer.cpp)
target_link_libraries(ferry_fuzz_targets PUBLIC ferry_client ferry_node ferry_simulator)
target_compile_options(ferry_fuzz_targets PRIVATE -O0)

add_executable(test_properties properties_test.cpp)
target_link_libraries(test_properties PRIVATE ferry_fuzz_targets ferry_test_main)
target_compile_options(test_properties PRIVATE -O0)
add_test(NAME properties COMMAND test_properties)

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
    add_executable(ferry-fuzz)
    target_link_libraries(ferry-fuzz PRIVATE ferry_fuzz_targets -fsanitize=fuzzer)
endif()
