find_package(CLI11 REQUIRED)

ferry_sources(sources)
if(NOT WIN32)
    list(FILTER sources EXCLUDE REGEX "/windows/[^/]*$")
endif()
add_executable(ferry ${sources})
target_link_libraries(ferry PRIVATE ferry_client ferry_config ferry_node CLI11::CLI11)
target_compile_definitions(ferry PRIVATE FERRY_VERSION="${PROJECT_VERSION}")

# A busy node is half as fast again with it as with the C library's allocator. A sanitizer brings its own.
if(NOT WIN32 AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    find_library(tcmalloc_library NAMES tcmalloc_minimal libtcmalloc_minimal.so.4 REQUIRED)
    target_link_libraries(ferry PRIVATE -Wl,--push-state,--no-as-needed,--whole-archive ${tcmalloc_library}
                                        -Wl,--pop-state)
endif()

# g++ 14 reports a copy out of bounds that cannot happen, inside fmt 9's printing of fractions.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    target_compile_options(ferry PRIVATE -Wno-array-bounds -Wno-stringop-overflow)
endif()
