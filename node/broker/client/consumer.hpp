// Consumers and queue browsers: deliver one queue's messages to an application, or show it copies of them.
#pragma once

#include "node/broker/api/client_api.hpp"
#include "queue/queues.hpp"
#include "queue/store/body/read_ahead.hpp"

namespace ferry::broker {

struct ConsumerOptions {
    store::ReadAheadPool& read_ahead;
    queue::SharedQueue queue;
    amqp::Selector selector;
    std::function<void()> wake;
    std::function<void()> on_closed;  // called after the consumer has detached from the queue
    bool backs_off = true;
};

[[nodiscard]] std::unique_ptr<Consumer> make_consumer(store::Database& database, ConsumerOptions options);
[[nodiscard]] std::unique_ptr<Consumer> make_browser(store::Database& database, queue::Partitions& partitions,
                                                     ConsumerOptions options);

// Shared by the consumer and the browser.
[[nodiscard]] Delivery describe_delivery(DeliveryId id, const queue::Message& message, std::uint32_t failures,
                                         MessageTag tag, WallTime now);
[[nodiscard]] std::optional<Error> end_of(const queue::LocalQueue& queue);

}  // namespace ferry::broker
