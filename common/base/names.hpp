// Parsing and validation of node names, queue names and addresses.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/result.hpp"

namespace ferry {

// Hop limit: how often a message may be forwarded again by a node that it has reached.
constexpr std::uint64_t max_forwards = 8;

constexpr std::size_t max_node_name_bytes = 64;  // the limit of a certificate's common name
constexpr std::size_t max_queue_name_bytes = 255;

constexpr std::string_view system_prefix = "sys.";
constexpr std::string_view transmit_prefix = "sys.transmit.";
constexpr std::string_view dead_letters_queue = "sys.dead-letters";
constexpr std::string_view pending_topics_queue = "sys.pending-topics";
constexpr std::string_view events_queue = "sys.events";
constexpr std::string_view subscription_prefix = "sys.subscription.";  // a durable subscription's queue
constexpr std::string_view temporary_prefix = "sys.temporary.";        // a restart removes these
constexpr std::string_view temporary_queue_prefix = "sys.temporary.queue.";
constexpr std::string_view temporary_topic_prefix = "sys.temporary.topic.";

// An address that starts with it names a topic, or is a pattern for topics.
constexpr std::string_view topic_prefix = "topic:";

using Priority = std::uint8_t;
constexpr Priority default_priority = 4;
constexpr Priority highest_priority = 9;

[[nodiscard]] Result<> check_node_name(std::string_view name);
[[nodiscard]] Result<> check_queue_name(std::string_view name);

// `queue` or `queue@node`.
struct Address {
    std::string queue;
    std::string node;  // empty: this node

    [[nodiscard]] static Result<Address> parse(std::string_view text);
    [[nodiscard]] std::string text() const;
    auto operator<=>(const Address&) const = default;
};

// Empty if the address names no node.
[[nodiscard]] std::string node_in_address(std::string_view address);
// Strips "@node" from `address` if it names `node`. Any other address is returned unchanged.
[[nodiscard]] std::string_view without_node(std::string_view address, std::string_view node);

// A message's permanent id on one node. It stays the same across redeliveries and restarts.
struct MessageTag {
    std::uint64_t partition = 0;
    std::uint64_t number = 0;
    std::uint32_t salt = 0;

    [[nodiscard]] std::string text() const;
};

// A host name or IP address, and a TCP port.
struct Endpoint {
    std::string host;
    std::uint16_t port = 0;

    [[nodiscard]] std::string text() const;
    auto operator<=>(const Endpoint&) const = default;
};

}  // namespace ferry
