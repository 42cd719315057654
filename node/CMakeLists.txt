find_package(Boost 1.81 REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)

ferry_layer(node FOLDERS amqp backup certificates folders http links logs management metrics mllp programs remote settings
            USES amqp io config store broker
            HIDES Boost::headers nlohmann_json::nlohmann_json spdlog::spdlog)
target_compile_definitions(ferry_node PRIVATE FERRY_VERSION="${PROJECT_VERSION}")
set_source_files_properties(amqp/intake.cpp amqp/outlet.cpp PROPERTIES COMPILE_OPTIONS ${inline_freely})
