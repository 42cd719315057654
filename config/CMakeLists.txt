find_package(yaml-cpp REQUIRED)

ferry_layer(config USES base HIDES yaml-cpp)
