// Answers the requests of `ferry status`, `stop`, `link` and `route`, which come as JSON:
//
//   {"command": "link.stop", "peer": "hub"}
//
// Viewers may look, and admins may act. A request that is malformed or not allowed gets an error.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "node/amqp/server.hpp"
#include "node/broker/broker.hpp"

namespace ferry::node {

struct Managed {
    std::string node;
    broker::Broker& broker;
    std::function<void()> stop;  // asks the process to stop, once the reply is on its way
};

// Calls `reply` once: at once, or inside a later Broker::advance(). The server has limited the request's
// size.
void manage(const Managed& managed, std::string_view request, config::Role role, ManagementReply reply);

}  // namespace ferry::node
