// Atomic publish with deduplication: messages that are committed together or refused together. A batch is a
// single send, or all sends of a transaction. The target queues are chosen in secure(), over several turns
// of the event loop if there are many.
#pragma once

#include <vector>

#include "node/broker/api/client_api.hpp"
#include "node/broker/client/upload.hpp"
#include "queue/quota/reservation.hpp"

namespace ferry::broker {

// A whole message, synced if it is in a file.
struct PendingMessage {
    PendingMessage(Send&& options, store::Database& database) : send(std::move(options)), upload(database) {}

    Send send;  // its `on_arrived` may run before the message's commit has been confirmed to the sender
    Upload upload;
    queue::Message message;
    std::string publisher;
    std::string sender_record;        // empty unless it has a serial number
    std::uint64_t body_checksum = 0;  // if it has a key
};

// Tells a sender that its message was a duplicate, or unrouted. Empty if there is nothing to tell.
using Remark = std::function<void()>;

// Fast path for a message without a key, whose one target is known. If the message would have to wait, this
// does nothing and returns nothing.
[[nodiscard]] std::optional<Remark> publish_at_once(queue::QueueManager& queue_manager,
                                                    PendingMessage& outgoing, const queue::Target& target);

class PublishBatch {
public:
    explicit PublishBatch(queue::QueueManager& queue_manager)
        : queue_manager_(queue_manager),
          reservation_(queue_manager),
          charge_(queue_manager.database().context().memory, MemoryUse::transactions) {}

    void add(PendingMessage&& outgoing) { entries_.emplace_back(std::move(outgoing)); }
    // Counts as free the quota of a message that is removed in the same commit.
    void credit(queue::Quota& quota, std::uint64_t size) { reservation_.credit(quota, size); }

    // Reserves quota. Returns nothing while it waits: call it again after `wake`. On success, call put() at
    // once, or hand the batch to LargeCommit.
    [[nodiscard]] std::optional<Result<>> secure(const std::function<void()>& wake);
    // Returns the remark on the last message.
    Remark put();

    // In place of put(), for a transaction. put_next() returns false once all are put.
    [[nodiscard]] bool put_next();
    [[nodiscard]] queue::Reservation& reservation() { return reservation_; }
    // Ends the batch's own charge for the memory of its copies, and returns it.
    [[nodiscard]] std::uint64_t hand_over_charge();
    [[nodiscard]] std::uint64_t copies() const { return copies_; }

    [[nodiscard]] bool has_persistent() const;
    // Whether the node's transactions may take this much more memory.
    [[nodiscard]] Result<> check_memory(std::uint64_t bytes) const;

private:
    struct Entry {
        explicit Entry(PendingMessage&& message) : outgoing(std::move(message)) {}

        PendingMessage outgoing;
        std::vector<queue::Target> targets;
        bool repeated = false;
    };

    [[nodiscard]] Result<> plan(Entry& entry);
    [[nodiscard]] Result<> count_copies(std::uint64_t copies);
    [[nodiscard]] Result<> check_keys() const;

    queue::QueueManager& queue_manager_;
    std::vector<Entry> entries_;
    queue::Reservation reservation_;
    std::size_t planned_ = 0;  // of the entries
    std::size_t put_ = 0;
    std::set<std::string_view> planned_keys_;
    std::uint64_t copies_ = 0;
    MemoryCharge charge_;  // for a transaction's copies
    TurnBudget::Ticket turn_ticket_;
    bool awaits_commit_ = false;
    WeakGuard weak_guard_;
};

}  // namespace ferry::broker
