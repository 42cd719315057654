find_package(yaml-cpp REQUIRED)
find_library(cctz_library cctz REQUIRED)

ferry_layer(config USES base amqp io HIDES yaml-cpp ${cctz_library})
