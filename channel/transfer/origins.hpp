// Owns all streams that begin on this node, which make up its transmit queues. For each address and priority,
// a stream sends only when the destination has all of the older ones. This keeps the order across restarts,
// and in a refill.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "channel/transfer/origin.hpp"

namespace ferry::channel {

class Origins {
public:
    using Key = std::pair<Address, Priority>;
    using StreamList = std::vector<std::unique_ptr<Origin>>;  // oldest first

    Origins(store::Database& database, queue::QueueManager& queue_manager, Dispatcher& dispatcher,
            const Sealing& sealing)
        : database_(database),
          queue_manager_(queue_manager),
          dispatcher_(dispatcher),
          sealing_(sealing),
          read_ahead_(database, MemoryUse::sending) {}

    [[nodiscard]] Result<> load();
    // Fails if a new stream would exceed the limit on streams.
    [[nodiscard]] Result<> check(const Address& address, Priority priority) const;
    // The caller has already called check() and reserved the quota.
    queue::StreamPlace put(const Address& address, Priority priority, const queue::Message& message,
                           OnArrived on_arrived);
    // What the streams to this address still hold, and when the oldest of those messages was accepted.
    [[nodiscard]] queue::Usage backlog(const Address& address, Priority priority) const;
    [[nodiscard]] std::optional<WallTime> oldest(const Address& address, Priority priority) const;
    [[nodiscard]] const std::map<Key, StreamList>& stream_lists() const { return stream_lists_; }

    struct Recovery {
        bool under_way = false;  // the node has gone back, and is not refilled yet
        std::uint64_t to_refill = 0;
        std::uint64_t without_copy = 0;  // see Refill::without_copy()
    };
    // By destination. A node with nothing to tell is left out.
    [[nodiscard]] std::map<std::string, Recovery> recoveries() const;

private:
    void doubt(const std::string& node);
    void add(queue::Partition& partition, const Origin::Stored& stored);
    void advance(const Key& key);

    store::Database& database_;
    queue::QueueManager& queue_manager_;
    Dispatcher& dispatcher_;
    const Sealing& sealing_;
    store::ReadAheadPool read_ahead_;
    std::map<Key, StreamList> stream_lists_;
};

}  // namespace ferry::channel
