// Delivery state of one priority of a local queue: which messages are leased (unacknowledged), and which wait
// for redelivery. Each receiver has a consumer cursor, so it examines a message only once, however many it
// skips.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "queue/partition/partition.hpp"

namespace ferry::queue {

struct ConsumerCursor {
    std::uint64_t cursor = 0;         // messages below it have been examined, unless they were returned since
    std::uint64_t returned_from = 0;  // the same position among the returned messages
    std::uint64_t foreign_from = unlimited;  // the first message skipped because of its group
    std::set<std::uint64_t> unwanted;
    // How many of the subqueue's returns and rewinds it has applied.
    std::uint64_t returns_seen = 0;
    std::uint64_t rewinds_seen = 0;
};

struct Receiver;

// A message raises an alarm once it has failed, or has been postponed, this often.
constexpr std::uint32_t alarming_failures = 5;
constexpr std::uint32_t alarming_postponements = 8;

class Subqueue {
public:
    // A message's delivery history.
    struct Attempts {
        std::uint32_t failed = 0;
        std::uint32_t postponed = 0;  // in this run
        bool seen = false;            // an application may have had it
        bool suspect = false;         // it was among several that a receiver left unsettled

        [[nodiscard]] bool alarming() const {
            return failed >= alarming_failures || postponed >= alarming_postponements;
        }
    };

    // A returned message that must not be redelivered yet.
    struct Backoff {
        Instant until;
        std::uint64_t group = 0;
        const Receiver* waiter = nullptr;  // this receiver takes nothing else until the backoff ends
    };

    Subqueue(store::Database& database, Partition& partition);

    // These two reach each cursor at its next update(), so their cost does not grow with the receivers.
    // Makes the cursors examine the returned messages again, from `number` on.
    void look_again(std::uint64_t number);
    // Call it when a group has lost its receiver, or has ended a backoff.
    void rewind_cursors() { ++rewinds_; }
    void update(ConsumerCursor& view) const;

    [[nodiscard]] bool is_returned(std::uint64_t number) const { return returned_.contains(number); }
    // The first message that is not leased and that this cursor has not skipped.
    [[nodiscard]] std::optional<PartitionEntry> peek(ConsumerCursor& view);
    // `group` is 0 for none.
    void lease(std::uint64_t number, std::uint64_t group);
    void give_back(std::uint64_t number, std::optional<Instant> not_before);
    // Drops the state of a message that left the partition without remove().
    void forget(std::uint64_t number);

    [[nodiscard]] Attempts attempts(std::uint64_t number) const {
        const auto found = attempts_.find(number);
        return found == attempts_.end() ? Attempts() : found->second;
    }
    void set_attempts(const PartitionEntry& stored, const Attempts& attempts);
    // The failure count that a receiver is told: at least one if the message may have been seen, and one more
    // if an earlier run may have delivered it.
    [[nodiscard]] std::uint32_t failures(const PartitionEntry& stored) const;
    [[nodiscard]] const std::set<std::uint64_t>& alarming() const { return alarming_; }

    // Null unless the message is in a backoff.
    [[nodiscard]] Backoff* backoff(std::uint64_t number);
    [[nodiscard]] bool group_backs_off(std::uint64_t group) const { return backoff_groups_.contains(group); }
    [[nodiscard]] std::size_t group_backoffs() const { return backoff_groups_.size(); }
    [[nodiscard]] std::size_t backoffs() const { return backoffs_.size(); }
    [[nodiscard]] std::optional<Instant> next_backoff_end() const;
    // Returns the messages whose backoff has ended.
    std::vector<std::uint64_t> end_backoffs(Instant now);
    void remove_waiter(const Receiver& receiver);

    // Raises the delivered watermark so that `credit` more messages can be delivered, counting from `number`
    // or from the last delivery.
    void advance_watermark(std::uint64_t credit, std::uint64_t number = 0);
    // For when the last receiver has left. If nothing is leased, lowers the watermark to its value at
    // startup, so that a restart does not mark undelivered messages as redelivered.
    void reset_watermark();

    [[nodiscard]] Partition& partition() const { return partition_; }
    [[nodiscard]] const std::map<std::uint64_t, std::uint64_t>& leased() const { return leased_; }
    [[nodiscard]] std::uint64_t lowest_unheld();

private:
    [[nodiscard]] std::optional<PartitionEntry> peek_new(ConsumerCursor& view, bool leads);
    void end_backoff(std::uint64_t number);

    store::Database& database_;
    Partition& partition_;
    std::uint64_t next_ = 0;          // messages below it are leased, returned or gone
    std::uint64_t leased_below_ = 0;  // no message from this number on has been leased in this run
    std::uint64_t seen_below_;
    std::map<std::uint64_t, std::uint64_t> leased_;  // number: group
    std::set<std::uint64_t> returned_;
    std::map<std::uint64_t, Attempts> attempts_;
    std::set<std::uint64_t> recorded_;  // the keys of attempts_ that have a database record
    std::set<std::uint64_t> alarming_;
    std::map<std::uint64_t, Backoff> backoffs_;
    std::set<std::pair<Instant, std::uint64_t>> backoff_ends_;
    std::multiset<std::uint64_t> backoff_groups_;
    // Monotonic stack of (count of returns, number): the first entry above a count has the lowest number that
    // was returned since.
    std::vector<std::pair<std::uint64_t, std::uint64_t>> returns_;
    std::uint64_t rewinds_ = 0;
};

}  // namespace ferry::queue
