// Fan-out: puts a message's copies into their targets, and combines their outcomes into one.
//
// A message has arrived once every copy is in a queue or was skipped by remote subscriptions, and at least
// one copy is in a queue. If none is, the message is unrouted. Its idempotency key can then be used again,
// unless the message is kept as a dead letter.
#pragma once

#include <span>

#include "queue/queue_manager.hpp"

namespace ferry::queue {

struct Fanout {
    std::string address;  // that the targets were planned for
    Priority priority = default_priority;
    std::uint64_t body_checksum = 0;  // for a message with a key
    // For a sender that could not be told: an unrouted message becomes a dead letter.
    bool keep_unrouted = false;
    OnArrived on_arrived;  // optional; it runs after a commit
};

// The caller must have checked the quota. The only error is Code::unrouted, if there is no target.
[[nodiscard]] Result<> put_copies(QueueManager& queue_manager, std::span<const Target> targets,
                                  Message&& message, Fanout fanout);

// For a copy that was on its way to `place`, and that no subscription there takes.
void conclude_unrouted(QueueManager& queue_manager, const Message& copy, Priority priority,
                       const std::string& place);

// The detail of such a copy's Step::unrouted.
constexpr std::string_view unrouted_detail = "no subscription there takes it";

}  // namespace ferry::queue
