// Idempotency keys: under which a user has sent to an address, for `limits.key_lifetime` from the first send.
// A key's record is in the commit of its message.
//
// A sender that numbers its messages costs one record in all, which lasts that long from its latest message.
#pragma once

#include <map>
#include <string>

#include "base/lifeline.hpp"
#include "queue/outside.hpp"

namespace ferry::queue {

class SentKeys {
public:
    SentKeys(store::Journal& journal, Duration lifetime);
    void set_lifetime(Duration lifetime);

    [[nodiscard]] static std::string record_for(std::string_view user, std::string_view address,
                                                std::string_view key);
    [[nodiscard]] bool has(const std::string& record) { return read(record).has_value(); }
    // `travelling` is how many copies have gone into transmit queues.
    void add(const std::string& record, std::uint64_t travelling);

    // For a sender's serial numbers, and for one of them that needs a record of its own to await an arrival.
    [[nodiscard]] static std::string record_for_sender(std::string_view user, std::string_view sender);
    [[nodiscard]] static std::string record_for_serial(std::string_view user, std::string_view sender,
                                                       std::uint64_t serial);
    [[nodiscard]] bool has_serial(const std::string& record, std::uint64_t serial);
    void add_serial(const std::string& record, std::uint64_t serial);

    // One of those has arrived, or will not. For a message without a key, `record` is empty.
    void conclude(const std::string& record, const Result<>& outcome);
    // For a repeat that waits for the first message's arrival. The callback comes after a commit.
    void await(const std::string& record, OnArrived on_arrived);

private:
    struct Entry {
        WallTime sent;
        std::uint64_t travelling = 0;
        std::string failure;
        std::string serials;  // encoded
    };

    [[nodiscard]] std::optional<Entry> read(const std::string& record);
    void write(const std::string& record, const Entry& entry);
    void tell(const std::string& record, const std::string& failure);
    void sweep();

    store::Journal& journal_;
    Duration lifetime_;
    std::multimap<std::string, OnArrived> waiting_;
    Timer sweeping_;
    Lifeline lifeline_;
};

}  // namespace ferry::queue
