// Hands a local queue's messages to one application, and holds each until it is settled.
#pragma once

#include "node/broker/application.hpp"
#include "queue/local_queue.hpp"

namespace ferry::broker {

[[nodiscard]] std::unique_ptr<Consumer> make_consumer(store::Journal& journal, queue::LocalQueue& queue,
                                                      std::function<void()> wake);

}  // namespace ferry::broker
