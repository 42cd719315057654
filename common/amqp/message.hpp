// AMQP message format: parses the head of a message (the sections before the body), rewrites it for a
// delivery, and encodes new heads. The body is never read here, so it can be of any size.
//
//   | header | delivery annotations | annotations | properties | application properties | body | footer |
//   |<------------------------------------ the head ----------------------------------->|
//                                                 |<------- the bare message: stored as is --->|
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/amqp/value.hpp"
#include "common/base/names.hpp"
#include "common/base/result.hpp"
#include "common/base/time.hpp"
#include "common/base/units.hpp"

namespace ferry::amqp {

constexpr std::size_t max_head_bytes = 256 * kibibyte;
// The limit after the node has added a delivery's annotations.
constexpr std::size_t max_delivered_head_bytes = max_head_bytes + 64 * kibibyte;

// A node adds these to what it delivers, and drops any that a sender has set.
constexpr std::string_view annotation_prefix = "x-opt-ferry-";
constexpr std::string_view origin_annotation = "x-opt-ferry-origin";
constexpr std::string_view dead_reason_annotation = "x-opt-ferry-dead-reason";
constexpr std::string_view dead_code_annotation = "x-opt-ferry-dead-code";
constexpr std::string_view dead_address_annotation = "x-opt-ferry-dead-address";
constexpr std::string_view replayed_annotation = "x-opt-ferry-replayed";
constexpr std::string_view forwarder_annotation = "x-opt-ferry-forwarder";
constexpr std::string_view topic_annotation = "x-opt-ferry-topic";
// On large messages only: the size of the body's sections, so that a receiver can show progress.
constexpr std::string_view body_bytes_annotation = "x-opt-ferry-body-bytes";
constexpr std::uint64_t min_announced_body_bytes = mebibyte;

// A sender sets one of these to delay a message: milliseconds since the epoch, or from its acceptance.
constexpr std::string_view delivery_time_annotation = "x-opt-delivery-time";
constexpr std::string_view delivery_delay_annotation = "x-opt-delivery-delay";

// Where JMS says what kind of destination a message's `to` and `reply-to` are.
constexpr std::string_view jms_to_annotation = "x-opt-jms-dest";
constexpr std::string_view jms_reply_to_annotation = "x-opt-jms-reply-to";
enum class JmsKind : std::int8_t { queue, topic, temporary_queue, temporary_topic };

// Application properties by which a sender asks something of the node. Their names are ones that JMS allows.
constexpr std::string_view key_property = "ferry_key";
constexpr std::string_view receipts_property = "ferry_receipts";      // "arrival", "consumption", or both
constexpr std::string_view receipt_to_property = "ferry_receipt_to";  // else the message's reply-to

// The index of each field in the properties section.
namespace property {
constexpr std::size_t message_id = 0;
constexpr std::size_t user_id = 1;
constexpr std::size_t to = 2;
constexpr std::size_t subject = 3;
constexpr std::size_t reply_to = 4;
constexpr std::size_t correlation_id = 5;
constexpr std::size_t content_type = 6;
constexpr std::size_t content_encoding = 7;
constexpr std::size_t absolute_expiry_time = 8;
constexpr std::size_t creation_time = 9;
constexpr std::size_t group_id = 10;
constexpr std::size_t group_sequence = 11;
}  // namespace property

struct Header {
    bool durable = false;
    std::uint8_t priority = default_priority;  // as sent: up to 255
    std::optional<std::uint32_t> ttl_ms;
    std::uint32_t delivery_count = 0;
};

// A parsed head. Its values are views into the scanned bytes. An absent section is null.
struct Head {
    Value header_fields;
    Value annotations;
    Value properties;
    Value application_properties;
    std::size_t bare_offset = 0;
    std::size_t body_offset = 0;

    [[nodiscard]] Header header() const;
    // From the header or, failing that, from the absolute expiry time. Zero in either means none.
    [[nodiscard]] std::optional<Duration> time_to_live(WallTime now) const;
    // True if the message has an absolute expiry time that is not in the future.
    [[nodiscard]] bool expiry_has_passed(WallTime now) const;
};

// Parses the head from the start of a message. Returns nothing if more bytes are needed. A call on an
// incomplete head is cheap, so it can be repeated as bytes arrive.
[[nodiscard]] Result<std::optional<Head>> scan_head(std::string_view start, bool whole_message,
                                                    std::size_t max_bytes = max_head_bytes);

// Like scan_head() for a whole message, but reads only the two sections of properties. Each is null if it is
// missing or malformed.
[[nodiscard]] Head properties_in(std::string_view message);

// The group that a whole message belongs to, or empty. It reads only the properties, so it costs half of a
// scan.
[[nodiscard]] std::string_view group_in(std::string_view message);

// Addresses that replace the message's own in a delivery. An empty field keeps the value that was sent.
struct Addresses {
    std::string to;
    std::string reply_to;
    std::optional<JmsKind> to_kind;
    std::optional<JmsKind> reply_to_kind;

    bool operator==(const Addresses&) const = default;
};

// The header fields and annotations that a node sets on a message when it delivers it.
struct DeliveryFields {
    std::uint32_t failed_deliveries = 0;
    std::optional<Duration> time_to_live;
    std::string_view origin;
    std::string_view dead_reason;
    std::string_view dead_code;  // see pack_code()
    std::string_view dead_address;
    std::uint64_t body_bytes = 0;
    std::string_view forwarder;
    std::string_view topic;
    bool replayed = false;
    Addresses addresses;
    bool drops_expiry = false;  // remove the absolute expiry time

    bool operator==(const DeliveryFields&) const = default;
};

// Returns the bytes that replace the first replaced_head_bytes() of the message: everything before the bare
// message, and also its properties if any of them change.
[[nodiscard]] std::string rewrite_head(const Head& head, const DeliveryFields& stamp);
[[nodiscard]] std::size_t replaced_head_bytes(const Head& head, const DeliveryFields& stamp);

// The head of a new message. Empty texts are left out.
struct NewHead {
    Priority priority = default_priority;
    std::optional<Duration> time_to_live;
    WallTime now;  // a time to live that the header cannot hold becomes an absolute time
    std::string id;
    std::string encoded_correlation_id;
    std::vector<std::pair<std::string, std::string>> properties;
    std::vector<std::pair<std::string, std::int64_t>> number_properties;
    std::vector<std::pair<std::string, std::string>> encoded_properties;
    bool durable = true;
    std::optional<Duration> delay;
    std::string to;
    std::string subject;
    std::string reply_to;
    std::string content_type;
    std::string group;
};

[[nodiscard]] std::string encode_head(const NewHead& head);

// Derives the message id from an idempotency key, so that a repeated send gets the same id. The id has the
// same scope as the key: each user has separate keys, and `queue@this-node` equals `queue`.
[[nodiscard]] std::string id_for_key(std::string_view node, std::string_view user, std::string_view address,
                                     std::string_view key);

// Encodes a body section: a string if `text` is UTF-8, and otherwise data, since AMQP strings must be UTF-8.
[[nodiscard]] std::string text_section(std::string_view text);
// The start of a data section. `size` is below 4 GiB.
[[nodiscard]] std::string data_prefix(std::uint64_t size);

// A whole durable message with a string body.
[[nodiscard]] std::string text_message(std::string_view text);

}  // namespace ferry::amqp
