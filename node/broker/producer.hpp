// Takes an application's messages to their queues: collects each body, waits for room, stores the message
// and answers once it is synced, all in the order of sending.
#pragma once

#include "channel/transfer/origins.hpp"
#include "node/broker/application.hpp"

namespace ferry::broker {

[[nodiscard]] std::unique_ptr<Producer> make_producer(store::Journal& journal, queue::Queues& queues,
                                                      channel::Origins& origins, std::function<void()> wake);

}  // namespace ferry::broker
