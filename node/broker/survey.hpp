// Gathers the status of a node's queues and streams.
#pragma once

#include "channel/transfer/streams.hpp"
#include "node/broker/status.hpp"

namespace ferry::broker {

// Fills in everything but the node's uptime and its links.
[[nodiscard]] Status survey(const Context& context, const config::NodeConfig& config, queue::Queues& queues,
                            channel::Streams& streams);

}  // namespace ferry::broker
