find_package(yaml-cpp REQUIRED)

ferry_layer(config USES base io HIDES yaml-cpp)
