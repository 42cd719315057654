// A link on which an application receives: a queue's messages stream out, and its outcomes go back.
//
// What is unsettled when the link closes is released; if the connection is lost instead, it counts as a
// failed delivery. A close is answered only once every outcome before it is synced.
#pragma once

#include <memory>

#include "node/amqp/service.hpp"

namespace ferry::node {

[[nodiscard]] Result<std::unique_ptr<LinkService>> serve_outlet(const Caller& caller,
                                                                std::shared_ptr<amqp::Link> link);

}  // namespace ferry::node
