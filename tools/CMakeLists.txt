find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

ferry_sources(sources bench)
add_executable(ferry ${sources})
target_link_libraries(ferry PRIVATE ferry_client ferry_config ferry_node CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(ferry PRIVATE FERRY_VERSION="${PROJECT_VERSION}")


