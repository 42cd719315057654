find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

ferry_sources(sources)
add_executable(ferry ${sources})
target_link_libraries(ferry PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
foreach(layer base amqp io config node client)
    if(TARGET ferry_${layer})
        target_link_libraries(ferry PRIVATE ferry_${layer})
    endif()
endforeach()
# Parsing a command line takes no time worth saving, and optimising the parser takes half a minute.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_compile_definitions(ferry PRIVATE FERRY_VERSION="${PROJECT_VERSION}")

install(TARGETS ferry)
