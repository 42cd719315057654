// Zero-copy decoder for AMQP 1.0 values from untrusted bytes. It limits nesting and the number of values.
// Truncated or malformed input is an error, never a crash.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "common/amqp/codes.hpp"
#include "common/base/result.hpp"

namespace ferry::amqp {

constexpr int max_nesting = 32;
// An array of nulls, zeros or booleans may take no bytes for its elements. To keep the work proportional to
// the size, a value may have at most one part for each byte, plus this many.
constexpr std::size_t spare_values = 64;

enum class Type {
    null,
    boolean,
    unsigned_integer,
    signed_integer,
    floating,
    decimal,
    character,
    timestamp,
    uuid,
    binary,
    string,
    symbol,
    list,
    map,
    array,
};

// A view of one checked value. It is valid while the bytes that it was read from are.
class Value {
public:
    [[nodiscard]] Type type() const { return type_; }
    [[nodiscard]] bool is_null() const { return type_ == Type::null; }
    // The code of a described value. The names of message sections count as their codes.
    [[nodiscard]] std::optional<std::uint64_t> descriptor() const { return descriptor_; }

    // Each gives nothing if the value is of another type.
    [[nodiscard]] std::optional<bool> boolean() const;
    [[nodiscard]] std::optional<std::uint64_t> unsigned_integer() const;  // also a character
    [[nodiscard]] std::optional<std::int64_t> signed_integer() const;     // also a timestamp
    [[nodiscard]] std::optional<double> floating() const;
    [[nodiscard]] std::optional<std::string_view> text() const;  // a string or a symbol

    // What follows the type code and the size: the content of a binary or a UUID.
    [[nodiscard]] std::string_view bytes() const { return payload_; }
    // The whole encoding, for copying. Empty for an absent value or an array's element.
    [[nodiscard]] std::string_view encoded() const { return encoded_; }

    // The elements of a list or an array, or a map's keys and values in turn.
    [[nodiscard]] std::vector<Value> items() const;
    // A list's element. An index past the end gives null, because trailing nulls may be left out.
    [[nodiscard]] Value field(std::size_t index) const;
    // The first elements of a list, in one pass. Those past its end stay as they are.
    void read_fields(std::span<Value> fields) const;
    // What a map holds under a string or symbol, or null.
    [[nodiscard]] Value find(std::string_view key) const;

private:
    friend class ValueReader;

    Type type_ = Type::null;
    std::uint8_t code_ = 0x40;
    std::optional<std::uint64_t> descriptor_;
    std::string_view payload_;
    std::string_view encoded_;
};

// Removes one value from `input` and validates all of it, in time bounded by the size of `input`.
// Code::too_large: the value may be well formed, but has too many parts or is nested too deeply.
[[nodiscard]] Result<Value> take_value(std::string_view& input,
                                       std::size_t max_values = std::numeric_limits<std::size_t>::max());

// The prefix of a described value. It gives the size before the content has arrived.
struct DescribedPrefix {
    std::uint64_t descriptor = 0;
    Type type = Type::null;
    std::size_t prefix_bytes = 0;  // the descriptor, the type code and the size
    std::uint64_t content_bytes = 0;
};

// Nothing, if `input` is too short to tell.
[[nodiscard]] Result<std::optional<DescribedPrefix>> peek_described(std::string_view input);

[[nodiscard]] inline std::uint64_t read_big_endian(std::string_view bytes) {
    std::uint64_t number = 0;
    for (const char byte : bytes) {
        number = number << 8 | static_cast<std::uint8_t>(byte);
    }
    return number;
}

// These are inline because g++ passes a returned optional through memory, which stalls the processor.
inline std::optional<bool> Value::boolean() const {
    if (type_ != Type::boolean) {
        return std::nullopt;
    }
    return code_ == type_code::yes || read_big_endian(payload_) != 0;
}

inline std::optional<std::uint64_t> Value::unsigned_integer() const {
    if (type_ != Type::unsigned_integer && type_ != Type::character) {
        return std::nullopt;
    }
    return read_big_endian(payload_);
}

inline std::optional<std::int64_t> Value::signed_integer() const {
    if (type_ != Type::signed_integer && type_ != Type::timestamp) {
        return std::nullopt;
    }
    const std::size_t spare_bits = 64 - 8 * payload_.size();
    return static_cast<std::int64_t>(read_big_endian(payload_) << spare_bits) >> spare_bits;
}

}  // namespace ferry::amqp
