// Gathers how a node's queues, subscriptions and streams stand.
#pragma once

#include "channel/transfer/streams.hpp"
#include "node/broker/clusters.hpp"
#include "node/broker/seats.hpp"
#include "node/broker/status.hpp"

namespace ferry::broker {

[[nodiscard]] Status survey(queue::Exchange& exchange, channel::Streams& streams, const Seats& seats,
                            Clusters& clusters);

}  // namespace ferry::broker
