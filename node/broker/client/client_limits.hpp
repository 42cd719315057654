// Admission control: counts senders and receivers against `max_senders` and `max_receivers`, and keeps the
// receivers' pool of read-ahead buffers.
#pragma once

#include <map>
#include <set>
#include <string>

#include "queue/queue_manager.hpp"
#include "queue/store/body/read_ahead.hpp"

namespace ferry::broker {

class ClientLimits {
public:
    explicit ClientLimits(queue::QueueManager& queue_manager)
        : queue_manager_(queue_manager), read_ahead_(queue_manager.database(), MemoryUse::read_ahead) {}

    // Counts one sender, until this object is destroyed, against the node and against each queue or `topics:`
    // entry that the sender has used.
    class Sender {
    public:
        explicit Sender(ClientLimits& client_limits) : client_limits_(client_limits) {}
        Sender(const Sender&) = delete;
        Sender& operator=(const Sender&) = delete;
        ~Sender();

        // Counts the sender for this address. Returns the resolved address, or nothing for a topic.
        [[nodiscard]] Result<std::optional<Address>> count_sender(std::string_view address);

    private:
        ClientLimits& client_limits_;
        std::set<std::string> places_;
    };

    [[nodiscard]] std::uint64_t senders(const std::string& queue) const;

    // Counts a receiver against the node's limit until the result is destroyed.
    [[nodiscard]] Result<std::shared_ptr<void>> count_receiver();
    // Checks the queue's limit. Each queue counts its own receivers.
    [[nodiscard]] Result<> check_receivers(queue::LocalQueue& queue) const;
    [[nodiscard]] store::ReadAheadPool& read_ahead() { return read_ahead_; }

private:
    queue::QueueManager& queue_manager_;
    store::ReadAheadPool read_ahead_;
    std::map<std::string, std::uint64_t> senders_;                // the empty name holds the node's total
    std::shared_ptr<void> receivers_ = std::make_shared<bool>();  // use_count() counts the receivers
};

}  // namespace ferry::broker
