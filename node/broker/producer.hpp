// Takes one application's messages in order: onto the disk, into their queues or a transaction, and back
// with the answer.
#pragma once

#include "node/broker/application.hpp"
#include "node/broker/seats.hpp"

namespace ferry::broker {

[[nodiscard]] std::unique_ptr<Producer> make_producer(queue::Exchange& exchange, Seats& seats, Client client,
                                                      std::function<void()> wake);

}  // namespace ferry::broker
