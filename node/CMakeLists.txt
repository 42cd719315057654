find_path(boost_include boost/url.hpp REQUIRED)
find_library(boost_url_library libboost_url.a REQUIRED)

ferry_layer(node USES json amqp io config store broker HIDES ${boost_url_library} ${cctz_library})
target_include_directories(ferry_node SYSTEM PRIVATE ${boost_include})
target_compile_definitions(ferry_node PRIVATE FERRY_VERSION="${PROJECT_VERSION}")
set_source_files_properties(gateway/amqp/incoming_link.cpp gateway/amqp/outgoing_link.cpp gateway/common/send_options.cpp
                            PROPERTIES COMPILE_OPTIONS "${for_every_message}")
