// Priority queue with competing consumers: the queue that applications receive from. Delivery is highest
// priority first, and FIFO within a priority. A message that is given back returns to its position.
// Subscriptions, events and dead letters use this class too.
//
// Poison messages are found by isolation and slowed by exponential backoff. When a receiver leaves several
// messages unsettled, each is a suspect, and next goes to a receiver that holds nothing else. A message that
// fails or is postponed waits before its next delivery.
//
// A queue can be deleted while others hold a lease or a quota ticket in it, so they share its ownership. A
// deleted queue is closed: it is empty, and ignores their calls.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>

#include "queue/delivery/receivers.hpp"
#include "queue/lifecycle/message_lifecycle.hpp"
#include "queue/retention/retention.hpp"

namespace ferry::queue {

// A message that has been delivered to a receiver and is not settled yet. It stays stored until it is
// removed.
struct Lease {
    Priority priority = 0;
    PartitionEntry stored;
    std::uint32_t failures = 0;
    MessageTag tag;
    std::size_t head_bytes =
        0;                  // zero unless the head may be needed, for a receipt or to name a damaged file
    bool isolated = false;  // a suspect, given to a receiver that held nothing else
    bool backs_off = true;  // copied from Receiver::backs_off
    std::shared_ptr<void> share;  // a reference to Receiver::leases

    // Frees the message's bytes, but keeps a small head.
    void release_bytes();
};

// How a message is returned to the queue. Unless it is `unseen`, it is marked as redelivered.
enum class Return {
    unseen,
    interrupted,
    postponed,  // with a backoff
    suspected,  // its next delivery is isolated
    failed,     // counts toward `max_deliveries`; repeated failures get a backoff
};

// How many messages are redelivered often enough to raise an alarm, with details of the first.
struct Redeliveries {
    std::uint64_t messages = 0;
    std::string tag;
    Subqueue::Attempts attempts;
};

class LocalQueue final : private PartitionOwner {
public:
    LocalQueue(store::Database& database, Partitions& partitions, Retention& retention, NodeQuota& node_quota,
               MessageLifecycle& lifecycle, std::string name, config::Queue settings);
    // Takes over a partition that an earlier run left.
    void adopt(Partition& partition);
    void close();
    [[nodiscard]] bool closed() const { return closed_; }
    void change(config::Queue settings);
    // A stopped queue accepts messages, but delivers none. Receivers can still settle the messages that they
    // hold.
    void set_stopped(bool stopped);
    [[nodiscard]] bool stopped() const { return stopped_; }

    // The caller must have checked the quota.
    void put(Priority priority, Message&& message);

    void attach(Receiver& receiver);
    // The receiver must already have returned its leases, or passed them on.
    void detach(Receiver& receiver);
    void set_credit(Receiver& receiver, std::uint64_t credit);
    [[nodiscard]] std::unique_ptr<Lease> take(Receiver& receiver);

    // Reads the leased message again. Returns nothing if it has been damaged since, which ends the lease.
    [[nodiscard]] std::optional<Message> reread(const Lease& lease);
    void consume(const Lease& lease);
    // Whether consume() would keep a copy. Only the node that first accepted a message does.
    [[nodiscard]] bool retains(const Message& message) const;
    void give_back(const Lease& lease, Return how);
    void reject(const Lease& lease, const Reason& reason);
    void quarantine(const Lease& lease, const Error& why);

    // The callbacks must not call back into the queue. Erase the entry from its list to stop observing.
    using Observers = std::list<std::function<void()>>;
    // Told of any change of the figures below.
    [[nodiscard]] Observers& observers() { return observers_; }
    // Told of new messages, and when the queue closes.
    [[nodiscard]] Observers& arrival_observers() { return arrival_observers_; }

    [[nodiscard]] Quota& quota() { return quota_; }
    [[nodiscard]] const std::string& name() const { return quota_.name(); }
    [[nodiscard]] std::size_t receivers() const { return receivers_.size(); }
    [[nodiscard]] std::uint64_t held() const;
    [[nodiscard]] std::uint64_t delayed() const;
    [[nodiscard]] std::uint64_t available() const;
    // A counter that increases when new messages are synced. It never decreases while the queue is open.
    [[nodiscard]] std::uint64_t arrivals() const;
    [[nodiscard]] std::optional<WallTime> oldest();
    [[nodiscard]] std::optional<Redeliveries> alarming_redeliveries();

private:
    void on_partition_synced() override;
    void on_timeout(Partition& partition, const PartitionEntry& stored) override;
    [[nodiscard]] MessageState message_state(const Partition& partition, std::uint64_t number) const override;
    [[nodiscard]] std::uint64_t lowest_unheld(const Partition& partition) override;
    [[nodiscard]] std::uint32_t failures(const Partition& partition,
                                         const PartitionEntry& stored) const override;
    [[nodiscard]] std::string place_of(const Message& /*message*/) const override { return name(); }
    void withdraw(Partition& partition, const PartitionEntry& stored, const Reason& why) override;

    // What a receiver does with the next message at its cursor. Only its selector can `refuse` one.
    enum class Choice { take, refuse, skip, skip_for_group, wait };

    // `waits` is set if the receiver must take nothing of a lower priority either.
    [[nodiscard]] std::unique_ptr<Lease> take_from(Subqueue& subqueue, Receiver& receiver,
                                                   RemovalBudget& budget, bool& waits);
    [[nodiscard]] std::unique_ptr<Lease> grant(Subqueue& subqueue, Receiver& receiver,
                                               PartitionEntry&& stored, std::uint64_t group);
    [[nodiscard]] Choice choose(Subqueue& subqueue, Receiver& receiver, const PartitionEntry& stored,
                                std::uint64_t group);
    [[nodiscard]] bool waits_for_isolation(Receiver& receiver);
    [[nodiscard]] std::optional<Instant> count_return(Subqueue& subqueue, const Lease& lease, Return how);
    void end_waits();
    void assign(std::uint64_t group, Receiver& receiver);
    void rewind_cursors();
    void offer_again(Subqueue& subqueue, std::uint64_t number);
    void expire(Partition& partition, const PartitionEntry& stored);
    void on_removed(Subqueue& subqueue, std::uint64_t number);
    void await_commit(Receiver& receiver);
    void changed();
    [[nodiscard]] bool paused() const;
    [[nodiscard]] bool offer_messages();
    void dispatch();

    store::Database& database_;
    Partitions& partitions_;
    Retention& retention_;
    MessageLifecycle& lifecycle_;
    Quota quota_;
    bool transient_;  // a temporary queue, which a restart removes
    std::map<Priority, Subqueue, std::greater<>> subqueues_;
    std::map<Priority, Partition*> delayed_;
    Receivers receivers_;
    std::set<std::pair<Priority, std::uint64_t>> to_offer_;  // returned messages
    Observers observers_;
    Observers arrival_observers_;
    // The receivers assigned to each message group, by the checksum of the group's name. A message goes to
    // the first of them whose selector matches.
    std::multimap<std::uint64_t, Receiver*> groups_;
    std::size_t max_groups_;
    std::uint64_t credit_ = 0;     // of all receivers
    bool dead_lettering_ = false;  // a commit full of expired messages is under way
    bool closed_ = false;
    bool stopped_ = false;
    bool isolating_ = false;  // a receiver may be waiting until it has settled what it holds
    Timer ending_waits_;
    WeakGuard weak_guard_;
};

}  // namespace ferry::queue
