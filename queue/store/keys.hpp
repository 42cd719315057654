// Key schema: every kind of record in the store. A key is one of these letters, then the parts named beside
// it. The source file in the last column documents the value. Changing any layout needs a new format_version.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "common/base/codec.hpp"
#include "queue/store/store.hpp"

namespace ferry::store {

constexpr std::uint64_t format_version = 2;

enum class Table : char {
    format = '!',          //                          queue/store/database.cpp
    arrival = 'A',         // stream, number, place    queue/retention/arrival_index.cpp
    copy_body = 'B',       // body                     queue/store/database.cpp
    damaged = 'D',         // partition, number        queue/retention/arrival_index.cpp
    extent = 'E',          // partition, last number   queue/store/log/log_index.cpp
    secret_keys = 'K',     //                          routing/keys/key_directory.cpp
    live = 'L',            // partition, chunk         queue/store/log/live_set.cpp
    copy_ages = 'M',       // partition                queue/retention/retention.cpp
    extent_place = 'O',    // segment, offset          queue/store/log/log_index.cpp
    last_partition = 'P',  //                          queue/partition/partitions.cpp
    copies = 'R',          // partition, chunk         queue/store/log/live_set.cpp
    segment = 'S',         // segment                  queue/store/log/log_index.cpp
    tombstone = 'T',       // partition, end number    channel/transfer/tombstones.cpp
    wanted = 'W',          // stream, number           queue/retention/arrival_index.cpp
    advert = 'a',          // node                     routing/link_state/link_state.cpp
    body = 'b',            // body                     queue/store/database.cpp
    cursor = 'c',          // stream                   channel/transfer/destination.cpp
    failures = 'd',        // partition, number        queue/delivery/subqueue.cpp
    added_queue = 'e',     // name                     queue/catalog.cpp
    stream_hash = 'f',     // partition, end number    channel/transfer/stream_hashes.cpp
    stopped_queue = 'g',   // name                     queue/queues.cpp
    stopped_link = 'h',    // node                     node/broker/link/link.cpp
    sent_key = 'i',        // user, address, key       queue/deduplication/deduplication_index.cpp
    key_age = 'j',         // time, the above          queue/deduplication/deduplication_index.cpp
    clock = 'k',           //                          node/broker/broker.cpp
    partition = 'l',       // partition                queue/partition/partition.cpp
    message = 'm',         // partition, number        queue/store/log/log_entry.hpp; only in a snapshot
    note = 'n',            // the gateway's key        node/broker/gateway_state.cpp
    public_keys = 'o',     // node                     routing/keys/key_directory.cpp
    partial = 'p',         // stream, number           channel/transfer/partial_message.cpp
    quarantine = 'q',      // the damaged key          queue/store/database.cpp
    relayed = 'r',         // stream                   channel/transfer/relay.cpp
    origin = 's',          // partition                channel/transfer/origin.cpp
    interest = 't',        // node                     routing/interest/interest.cpp
    subscription = 'u',    // queue                    queue/topic/topics.cpp
    stream_key = 'v',      // subscription's name      queue/topic/topics.cpp
    cache_file = 'w',      // stream, position         channel/transfer/cache_file.cpp
    expiry = 'x',          // time, partition, number  queue/partition/partition.cpp
    heard = 'y',           //                          routing/interest/interest_table.cpp
    trace = 'z',           // see there                node/broker/trace/
};

// The tables that say which messages wait, and where they go. Each segment starts with a copy of them, so the
// queues can be rebuilt without LMDB. Their size does not grow with traffic.
inline constexpr std::array essential_tables{
    Table::format,      Table::live,          Table::last_partition, Table::segment, Table::cursor,
    Table::added_queue, Table::stopped_queue, Table::stopped_link,   Table::clock,   Table::partition,
    Table::origin,      Table::subscription,  Table::stream_key};

// The tables that no snapshot holds. With the secret keys, a backup would let its reader act as the node.
// With the retained copies, it would be many times larger, and would hold messages that were consumed.
inline constexpr std::array unsaved_tables{Table::secret_keys, Table::copies, Table::copy_body,
                                           Table::copy_ages, Table::tombstone};

// The start of a key. It also is the prefix of all the table's keys.
[[nodiscard]] inline Encoder key(Table table) {
    Encoder encoder;
    encoder.choice(table);
    return encoder;
}

// Reads a key's parts.
[[nodiscard]] inline Decoder key_parts(const std::string& whole) {
    return Decoder(std::string_view(whole).substr(1));
}

[[nodiscard]] inline std::string segment_key(SegmentId segment) {
    return key(Table::segment).fixed(static_cast<std::uint64_t>(segment)).take();
}

}  // namespace ferry::store
