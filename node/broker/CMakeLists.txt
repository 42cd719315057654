find_package(nlohmann_json REQUIRED)

ferry_layer(broker USES base store queue routing channel HIDES ferry_amqp nlohmann_json::nlohmann_json)
