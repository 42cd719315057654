// Gateway API: what gateways and programs need beyond sending and receiving, which is durable state and queue
// depth monitoring. The rules in client_api.hpp apply here too.
#pragma once

#include <vector>

#include "node/broker/api/client_api.hpp"

namespace ferry::broker {

constexpr std::size_t max_state_key_bytes = 500;

// Looks at a local or event queue, without being one of its receivers.
class QueueWatch {
public:
    virtual ~QueueWatch() = default;

    // Synced messages that a receiver could take now: not delayed, and not held by a receiver.
    [[nodiscard]] virtual std::uint64_t available() const = 0;
    // How many have become available for the first time since the watch began.
    [[nodiscard]] virtual std::uint64_t arrivals() const = 0;
    [[nodiscard]] virtual std::uint64_t receivers() const = 0;
};

class GatewayApi {
public:
    virtual ~GatewayApi() = default;

    // Gateway state is kept as small records in the node's store, so it can be committed atomically with a
    // send or with outcomes. A key starts with its owner's name, such as "outbox ". Reads also see unsynced
    // writes.
    virtual void write_state(GatewayState note) = 0;
    [[nodiscard]] virtual std::optional<std::string> read_state(const std::string& key) = 0;
    // Up to `max_count` records, in key order, whose keys start with `prefix` and are above `after`.
    [[nodiscard]] virtual std::vector<GatewayState> list_states(const std::string& prefix,
                                                                const std::string& after,
                                                                std::size_t max_count) = 0;

    // As ClientApi::when_synced().
    virtual void when_synced(std::function<void()> done) = 0;

    // `on_change` runs after the watch's counts change. One call may cover several changes.
    virtual Result<std::unique_ptr<QueueWatch>> watch(std::string_view queue,
                                                      std::function<void()> on_change) = 0;

    // The bytes that this node holds for an address: in its queue, or on their way to another node.
    [[nodiscard]] virtual std::uint64_t pending_bytes(std::string_view address) = 0;

    // Charges a write in the data folder to the disk's budget, or fails with the figures. The write adds
    // `bytes` to a file that then has `file_bytes`. Destroy the result when the write has ended.
    [[nodiscard]] virtual Result<std::shared_ptr<void>> claim_disk(std::uint64_t bytes,
                                                                   std::uint64_t file_bytes) = 0;
    // False while a commit has failed or is stuck, so that nothing is acknowledged.
    [[nodiscard]] virtual bool can_commit() const = 0;
};

}  // namespace ferry::broker
