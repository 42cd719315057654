add_executable(bench-tracing EXCLUDE_FROM_ALL tracing.cpp)
target_link_libraries(bench-tracing PRIVATE ferry_broker)
