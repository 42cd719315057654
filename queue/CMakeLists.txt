find_package(nlohmann_json REQUIRED)

ferry_layer(queue USES base amqp store HIDES ferry_config nlohmann_json::nlohmann_json)
