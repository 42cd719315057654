// Partition: a log of messages ordered by sequence number. It is one priority of a local queue, or one stream
// in a transmit queue.
//
// Stored messages are in the MessageLog, so a backlog costs almost no memory and no time at startup.
// Non-persistent messages share the same numbering, and stay in memory while the node's memory limit allows.
// A damaged message is quarantined when it is read, and leaves a gap like a removed message.
//
// A delivered message may stay as a retained copy (queue/retention/retention.hpp). Only the functions that
// say "copy" see those.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "queue/message.hpp"
#include "queue/quota/quota.hpp"
#include "queue/store/durable_value.hpp"
#include "queue/store/log/message_log.hpp"

namespace ferry::queue {

using store::PartitionId;

struct PartitionEntry {
    std::uint64_t number = 0;
    Message message;
    store::Holding holding = store::Holding::waiting;

    [[nodiscard]] bool is_copy() const { return holding == store::Holding::copy; }
};

// Bounds the messages that one commit removes. More would stall the loop, and fill memory with the copies
// that become dead letters.
class RemovalBudget {
public:
    [[nodiscard]] bool left() const { return spent_.messages < 4096 && spent_.bytes < 8 * mebibyte; }
    void spend(std::uint64_t bytes) { spent_.add({1, bytes}); }

private:
    Usage spent_;
};

enum class MessageState {
    free,
    held,  // leased to a receiver, or about to be removed: nothing else may remove it
    sent,  // it may be on another node already
};

class Partition;

class PartitionOwner {
public:
    virtual ~PartitionOwner() = default;
    // More messages are synced, or may be handed out.
    virtual void on_partition_synced() = 0;
    // The message has expired or, in a partition of delayed ones, is due.
    virtual void on_timeout(Partition& partition, const PartitionEntry& stored) = 0;

    [[nodiscard]] virtual MessageState message_state(const Partition& partition,
                                                     std::uint64_t number) const = 0;
    // Every message below the returned number is held.
    [[nodiscard]] virtual std::uint64_t lowest_unheld(const Partition& partition) = 0;
    [[nodiscard]] virtual std::uint32_t failures(const Partition& /*partition*/,
                                                 const PartitionEntry& /*stored*/) const {
        return 0;
    }
    // The queue that the message is in, or the address that it is going to.
    [[nodiscard]] virtual std::string place_of(const Message& message) const = 0;
    // Removes a message that is not held. `why` is reported to a sender that waits for the message's arrival.
    virtual void withdraw(Partition& partition, const PartitionEntry& stored, const Reason& why) = 0;

    // Copies from this number on are the second copy of a message that nobody has consumed yet.
    [[nodiscard]] virtual std::uint64_t consumed_below() const { return unlimited; }
    // Copies from this number on are being sent again, so no other node has them.
    [[nodiscard]] virtual std::uint64_t copies_needed_from() const { return unlimited; }
    // `message` is null if the copy was damaged.
    virtual void on_copy_dropped(std::uint64_t /*number*/, const Message* /*message*/) {}
    // An operator has purged the whole queue, and so wants no warning about its copies.
    virtual void on_purged() {}
};

// When the message expires or, in a partition of delayed ones, is due. And the key of that in the expiry
// index.
[[nodiscard]] std::optional<WallTime> timeout_of(const Message& message, bool delayed);
[[nodiscard]] std::string timeout_key(WallTime timeout, PartitionId partition, std::uint64_t number);

class Partitions;

class Partition {
public:
    struct State {
        std::string queue;  // empty: the queue was deleted, and its messages are being removed
        Priority priority = 0;
        std::uint64_t end = 0;  // the next message's number
        Usage usage;            // of the stored messages only
        std::uint64_t delivered_watermark = 0;
        bool delayed = false;       // it holds messages until they are due
        std::string deleted_queue;  // the name of its deleted queue
        Usage copies;

        [[nodiscard]] std::string encode() const;
        [[nodiscard]] static std::optional<State> decode(std::string_view value);
    };

    Partition(Partitions& partitions, PartitionId id, State state, bool saved);
    // Call it before anything else. From then on the partition's messages count against the quota.
    void attach(PartitionOwner& owner, Quota& quota);

    std::uint64_t append(const Message& message);
    void remove(const PartitionEntry& stored);
    // Sets aside a message whose body cannot be read, and keeps the file.
    void quarantine(const PartitionEntry& stored, const Error& why);
    // The first synced message with from <= number < to.
    [[nodiscard]] std::optional<PartitionEntry> first(std::uint64_t from, std::uint64_t to = unlimited) {
        return first_even_unsynced(from, std::min(to, synced_end()));
    }
    [[nodiscard]] std::optional<PartitionEntry> first_even_unsynced(std::uint64_t from,
                                                                    std::uint64_t to = unlimited);
    [[nodiscard]] std::optional<PartitionEntry> at(std::uint64_t number) { return first(number, number + 1); }

    // Like remove(), but keeps a copy. Returns false, and does nothing, if the message is not on the disk.
    [[nodiscard]] bool turn_into_copy(const PartitionEntry& stored);
    [[nodiscard]] std::optional<PartitionEntry> first_copy(std::uint64_t from, std::uint64_t to = unlimited);
    // drop_copy() tells the owner, and remove_copy() does not.
    void drop_copy(const PartitionEntry& copy);
    void remove_copy(const PartitionEntry& copy);
    [[nodiscard]] const store::LiveSet& copy_numbers() const { return log_.copies(id_); }
    // Whether the store was restored or salvaged before this start, which has dropped this partition's
    // copies.
    [[nodiscard]] bool has_lost_copies() const { return has_lost_copies_; }

    // When the message expires here, by its own time to live or by the quota's current `max_age`.
    [[nodiscard]] std::optional<WallTime> deadline(const Message& message) const;
    [[nodiscard]] bool expired(const Message& message) const;
    // The start of an expired message's reason, which "before ..." can follow.
    [[nodiscard]] Reason why_expired(const Message& message) const;

    // Delivered watermark. After a crash, the node cannot know which messages an application received. So the
    // watermark is synced ahead of the deliveries, and a restart treats every message below it as possibly
    // seen.
    void set_delivered_watermark(std::uint64_t number);
    [[nodiscard]] bool may_deliver(const PartitionEntry& stored) const {
        return !stored.message.persistent || stored.number < delivered_watermark_.synced();
    }

    [[nodiscard]] PartitionId id() const { return id_; }
    [[nodiscard]] const State& state() const { return state_; }
    [[nodiscard]] PartitionOwner& owner() const { return *owner_; }
    [[nodiscard]] Quota& quota() const { return *quota_; }
    // Partitions of lower rank are delivered from first.
    [[nodiscard]] std::uint64_t rank() const {
        return (state_.delayed ? 2 * highest_priority + 1 : highest_priority) - state_.priority;
    }
    [[nodiscard]] std::uint64_t depth() const { return state_.usage.messages + in_memory_.size(); }
    [[nodiscard]] std::uint64_t synced_end() const { return end_.synced(); }
    // An id that is unique among all messages that this node has ever held.
    [[nodiscard]] MessageTag tag(const PartitionEntry& stored) const;
    [[nodiscard]] std::string key(store::Table table) const;
    [[nodiscard]] std::string key(store::Table table, std::uint64_t number) const;

private:
    friend class Partitions;
    void save();
    void write_record();
    void count_out(std::uint64_t number, std::uint64_t size);
    void count_out_copy(std::uint64_t size);
    void remove_stored(const PartitionEntry& stored);
    void release_file(const store::Body& body, store::Holding holding);
    void drop_damaged_copy(std::uint64_t number, const store::LogEntry* entry);
    void give_up(std::uint64_t number, const store::LogEntry* entry, std::string_view why);
    void detach();
    [[nodiscard]] bool read_first_stored(std::uint64_t from, std::uint64_t to,
                                         std::optional<PartitionEntry>& found);
    [[nodiscard]] std::optional<Duration> max_age() const;
    [[nodiscard]] std::optional<WallTime> timeout_of(const Message& message) const {
        return queue::timeout_of(message, state_.delayed);
    }

    Partitions& partitions_;
    store::Database& database_;
    store::MessageLog& log_;
    PartitionId id_;
    State state_;
    bool saved_;  // it has a record, which a partition of non-persistent messages can do without
    store::DurableValue<std::uint64_t> end_;
    store::DurableValue<std::uint64_t> delivered_watermark_;
    std::map<std::uint64_t, Message> in_memory_;
    std::uint64_t aged_below_ = 0;  // the owner has been told that messages below it reached `max_age`
    bool age_watched_ = false;
    PartitionOwner* owner_ = nullptr;
    Quota* quota_ = nullptr;
    bool record_due_ = false;
    bool has_lost_copies_ = false;
    WeakGuard weak_guard_;
};

}  // namespace ferry::queue
