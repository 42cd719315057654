// Deduplication by idempotency key: the keys under which each user has sent to each address. A key is kept
// for `limits.key_lifetime` from the first send. Its record is committed with its message.
//
// A record also counts the message's copies in transit, to combine their outcomes into one. A topic message
// that needs this count and has no key gets a record only until its copies have concluded.
//
// A sender that gives its messages sequence numbers (serials) needs only one record, which is kept for the
// key lifetime from its latest message.
#pragma once

#include <map>
#include <string>

#include "common/base/weak_guard.hpp"
#include "queue/deduplication/sequence_set.hpp"
#include "queue/network_port.hpp"

namespace ferry::queue {

class DeduplicationIndex {
public:
    DeduplicationIndex(store::Database& database, Duration lifetime);
    void set_lifetime(Duration lifetime);

    [[nodiscard]] static std::string record_for(std::string_view user, std::string_view address,
                                                std::string_view key);
    // Returns nothing if the key is unused. Otherwise returns the checksum of the body that was sent under
    // the key, or 0 if that is unknown.
    [[nodiscard]] std::optional<std::uint64_t> body_sent(const std::string& record);

    struct Use {
        std::uint64_t body = 0;        // the body's checksum
        std::uint64_t travelling = 0;  // copies that have gone into transmit queues
        bool may_be_unrouted = false;  // every copy so far may be skipped by a remote node's subscriptions
        // The dead letter's address if all copies are skipped; empty: no dead letter.
        std::string dead_address;
    };
    // For a message without a key, pass an empty `record`. It is set to a generated key.
    void add(std::string& record, Use use);
    void add_copies(const std::string& record, std::uint64_t travelling);

    // The record keys for a sender's set of sequence numbers, and for a single number that needs its own
    // record to await an arrival.
    [[nodiscard]] static std::string record_for_sender(std::string_view user, std::string_view sender);
    [[nodiscard]] static std::string record_for_serial(std::string_view user, std::string_view sender,
                                                       std::uint64_t serial);
    [[nodiscard]] bool has_serial(const std::string& record, std::uint64_t serial);
    void add_serial(const std::string& record, std::uint64_t serial);

    // Records that a copy has arrived, or never will. For a message without a key, `record` is empty.
    void conclude(const std::string& record, const Result<>& outcome);
    // Records that no subscription took a copy. If that is true of all the message's copies, the waiters get
    // `why`, and the result is the message's Use::dead_address. If that address is empty, the key can be used
    // again.
    [[nodiscard]] std::optional<std::string> conclude_unrouted(const std::string& record, const Error& why);
    // Lets the key of a lost message be used again, unless a later message has used it since `accepted`.
    void release(const std::string& record, WallTime accepted);
    // For a duplicate send that waits for the original message's arrival. The callback runs after a commit.
    void await(const std::string& record, OnArrived on_arrived);

private:
    struct Entry {
        WallTime sent;
        Use use;
        bool keyless = false;
        std::string failure;
        std::string serials;  // encoded
    };

    [[nodiscard]] std::optional<Entry> read(const std::string& record);
    void write(const std::string& record, const Entry& entry);
    void keep_for_lifetime(const std::string& record);
    void count_concluded(const std::string& record, Entry entry);
    void tell_if_concluded(const std::string& record, const Entry& entry);
    void tell(const std::string& record, const Result<>& outcome);
    void write_serials();
    void sweep();

    store::Database& database_;
    Duration lifetime_;
    std::multimap<std::string, OnArrived> waiting_;
    std::uint64_t keyless_count_ = 0;                     // in this run
    std::map<std::string, SequenceSet> changed_serials_;  // by record; the open group writes them
    Timer sweeping_;
    WeakGuard weak_guard_;
};

}  // namespace ferry::queue
