#include "common/amqp/value.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "common/amqp/codes.hpp"

namespace ferry::amqp {
namespace {

constexpr std::uint64_t unknown_descriptor = std::numeric_limits<std::uint64_t>::max();

constexpr std::optional<Type> type_of(std::uint8_t code) {
    // clang-format off
    switch (code) {
        case 0x40: return Type::null;
        case 0x41: case 0x42: case 0x56: return Type::boolean;
        case 0x43: case 0x44: case 0x50: case 0x52: case 0x53: case 0x60: case 0x70: case 0x80:
            return Type::unsigned_integer;
        case 0x51: case 0x54: case 0x55: case 0x61: case 0x71: case 0x81: return Type::signed_integer;
        case 0x72: case 0x82: return Type::floating;
        case 0x74: case 0x84: case 0x94: return Type::decimal;
        case 0x73: return Type::character;
        case 0x83: return Type::timestamp;
        case 0x98: return Type::uuid;
        case 0xa0: case 0xb0: return Type::binary;
        case 0xa1: case 0xb1: return Type::string;
        case 0xa3: case 0xb3: return Type::symbol;
        case 0x45: case 0xc0: case 0xd0: return Type::list;
        case 0xc1: case 0xd1: return Type::map;
        case 0xe0: case 0xf0: return Type::array;
        default: return std::nullopt;
    }
    // clang-format on
}

constexpr auto types_by_code = [] {
    std::array<std::optional<Type>, 256> types;
    for (std::size_t code = 0; code < types.size(); ++code) {
        types[code] = type_of(static_cast<std::uint8_t>(code));
    }
    return types;
}();

// A code's upper half says how the value's size is found: it is fixed, or stands in front.
std::size_t size_field_bytes(std::uint8_t code) {
    if (code < type_code::binary8) {
        return 0;
    }
    return (code & type_code::wide) != 0 ? 4 : 1;
}

std::uint8_t byte_at(std::string_view bytes, std::size_t at) {
    return static_cast<std::uint8_t>(bytes[at]);
}

[[gnu::always_inline]] inline std::uint32_t size_field_at(std::string_view bytes, std::size_t at,
                                                          std::size_t width) {
    const auto byte = [&](std::size_t index) -> std::uint32_t { return byte_at(bytes, at + index); };
    return width == 1 ? byte(0) : byte(3) | byte(2) << 8 | byte(1) << 16 | byte(0) << 24;
}

// The sizes of values, with their type codes: 1 more than 0, 1, 2, 4, 8 or 16. Zero for a code that is
// unknown, or whose values differ in size.
constexpr auto fixed_sizes = [] {
    std::array<std::uint8_t, 256> sizes{};
    for (std::size_t code = type_code::null; code < type_code::binary8; ++code) {
        sizes[code] = types_by_code[code]
                          ? static_cast<std::uint8_t>(1 + (1U << (code - type_code::null) / 16) / 2)
                          : 0;
    }
    return sizes;
}();

// For a known code, whose size field, if it has one, is at `at`.
inline std::uint32_t content_size(std::uint8_t code, std::string_view bytes, std::size_t at) {
    return code < type_code::binary8 ? fixed_sizes[code] - 1U
                                     : size_field_at(bytes, at, size_field_bytes(code));
}

// Nearly all described values start like this: one descriptor, which is a small ulong, and a known type code.
inline bool has_small_descriptor(std::string_view bytes, std::size_t at) {
    return bytes.size() - at > 3 && bytes[at] == type_code::described &&
           bytes[at + 1] == type_code::small_ulong && types_by_code[byte_at(bytes, at + 3)];
}

bool has_items(std::uint8_t code) {
    return code >= type_code::list8;
}

std::uint64_t descriptor_code(const Value& descriptor) {
    using Named = std::pair<std::string_view, std::uint64_t>;
    static constexpr auto names = std::to_array<Named>({
        {"amqp:header:list", section::header},
        {"amqp:delivery-annotations:map", section::delivery_annotations},
        {"amqp:message-annotations:map", section::message_annotations},
        {"amqp:properties:list", section::properties},
        {"amqp:application-properties:map", section::application_properties},
        {"amqp:data:binary", section::data},
        {"amqp:amqp-sequence:list", section::sequence},
        {"amqp:amqp-value:*", section::value},
        {"amqp:footer:map", section::footer},
        {"amqp:accepted:list", state_code::accepted},
        {"amqp:rejected:list", state_code::rejected},
        {"amqp:released:list", state_code::released},
        {"amqp:modified:list", state_code::modified},
        {"amqp:declare:list", control_code::declare},
        {"amqp:discharge:list", control_code::discharge},
        {"apache.org:no-local-filter:list", filter_code::no_local},
        {"apache.org:selector-filter:string", filter_code::selector},
    });
    if (const auto name = descriptor.text()) {
        const auto* found = std::ranges::find(names, *name, &Named::first);
        return found == names.end() ? unknown_descriptor : found->second;
    }
    return descriptor.unsigned_integer().value_or(unknown_descriptor);
}

// Checks untrusted bytes. Each step takes the position of what it checks, and the position that it must not
// pass. It returns the position after, or `refused`. With `deep` off it passes over what is inside a value.
class ValueChecker {
public:
    static constexpr std::size_t refused = 0;  // each value takes a byte at least

    ValueChecker(std::string_view bytes, bool deep, std::size_t max_values)
        : bytes_(bytes), deep_(deep), values_left_(max_values) {}

    std::size_t value(std::size_t at, std::size_t end, int depth) {
        at = constructor(at, end, depth);
        return at == refused ? refused : content(byte_at(bytes_, at - 1), at, end, depth);
    }

    // It ends with the type code.
    std::size_t constructor(std::size_t at, std::size_t end, int depth) {
        if (has_small_descriptor(bytes_.substr(0, end), at) && depth < max_nesting && values_left_ > 0) {
            --values_left_;
            return at + 4;
        }
        return any_constructor(at, end, depth);
    }

    [[nodiscard]] bool ran_out() const { return ran_out_; }
    [[nodiscard, gnu::noinline]] tl::unexpected<Error> error() const {
        return fail(problem_code_, "an AMQP value cannot be read: {}", problem_);
    }

private:
    [[gnu::noinline]] std::size_t any_constructor(std::size_t at, std::size_t end, int depth) {
        while (at < end && bytes_[at] == type_code::described) {
            if (++depth > max_nesting) {
                return refuse("it is nested too deeply", Code::too_large);
            }
            if (at = value(at + 1, end, depth); at == refused) {
                return refused;
            }
        }
        if (at == end) {
            return run_out();
        }
        return types_by_code[byte_at(bytes_, at)] ? at + 1 : refuse("it has an unknown type code");
    }

    std::size_t content(std::uint8_t code, std::size_t at, std::size_t end, int depth) {
        // Counted one by one, since an array of nulls takes no bytes however long it claims to be.
        if (values_left_-- == 0) {
            return refuse("it has too many parts", Code::too_large);
        }
        const std::size_t width = size_field_bytes(code);
        if (end - at < width) {
            return run_out();
        }
        const std::size_t size = content_size(code, bytes_, at);
        at += width;
        if (end - at < size) {
            return run_out();
        }
        return deep_ && has_items(code) ? items(code, at, at + size, depth + 1) : at + size;
    }

    [[gnu::noinline]] std::size_t items(std::uint8_t code, std::size_t at, std::size_t end, int depth) {
        if (depth > max_nesting) {
            return refuse("it is nested too deeply", Code::too_large);
        }
        const std::size_t width = size_field_bytes(code);
        if (end - at < width) {
            return run_out();
        }
        std::uint32_t count = size_field_at(bytes_, at, width);
        at += width;
        if (types_by_code[code] == Type::map && count % 2 != 0) {
            return refuse("a map has a key without a value");
        }
        const bool array = types_by_code[code] == Type::array;
        if (array && (count > 0 || at < end)) {
            at = constructor(at, end, depth);
        }
        for (const std::size_t first = at; count > 0 && at != refused; --count) {
            if (array) {
                at = content(byte_at(bytes_, first - 1), at, end, depth);
            } else if (const std::size_t size = at < end ? fixed_sizes[byte_at(bytes_, at)] : 0;
                       size > 0 && size <= end - at && values_left_ > 0) {
                at += size;  // fast path: most fields are nulls, flags and numbers
                --values_left_;
            } else {
                at = value(at, end, depth);
            }
        }
        return at == end || at == refused ? at : refuse("its size does not match its content");
    }

    std::size_t run_out() {
        ran_out_ = true;
        return refuse("it is cut short");
    }

    std::size_t refuse(const char* problem, Code code = Code::invalid) {
        problem_code_ = code;
        problem_ = problem;
        return refused;
    }

    std::string_view bytes_;
    bool deep_;
    std::size_t values_left_;
    bool ran_out_ = false;
    const char* problem_ = "";
    Code problem_code_ = Code::invalid;
};

}  // namespace

// Decodes bytes that ValueChecker has passed. Each step takes a position, and returns the position after.
class ValueReader {
public:
    static std::size_t read(std::string_view bytes, std::size_t at, Value& value) {
        const std::size_t end = read_content(bytes, read_constructor(bytes, at, value), value);
        value.encoded_ = {bytes.data() + at, end - at};
        return end;
    }

    [[gnu::always_inline]] static std::size_t read_constructor(std::string_view bytes, std::size_t at,
                                                               Value& value) {
        value.descriptor_.reset();
        if (has_small_descriptor(bytes, at)) {
            value.descriptor_ = byte_at(bytes, at + 2);
            at += 3;
        } else if (bytes[at] == type_code::described) {
            value.descriptor_ = read_descriptor(bytes, at + 1);
            at = skip_descriptors(bytes, at);
        }
        value.code_ = byte_at(bytes, at);
        value.type_ = types_by_code[value.code_].value_or(Type::null);
        return at + 1;
    }

    [[gnu::noinline]] static std::uint64_t read_descriptor(std::string_view bytes, std::size_t at) {
        Value descriptor;
        read(bytes, at, descriptor);
        return descriptor_code(descriptor);
    }

    static std::size_t skip(std::string_view bytes, std::size_t at) {
        if (const std::size_t size = fixed_sizes[byte_at(bytes, at)]; size > 0) {
            return at + size;
        }
        at = skip_descriptors(bytes, at);
        const std::uint8_t code = byte_at(bytes, at++);
        return at + size_field_bytes(code) + content_size(code, bytes, at);
    }

    // How many values are inside. The first starts after the size field of its payload.
    static std::size_t count(const Value& value) {
        return has_items(value.code_) ? size_field_at(value.payload_, 0, size_field_bytes(value.code_)) : 0;
    }

    // Calls `visit` for each value inside `compound`, until that returns false.
    template <class Visit>
    static void each(const Value& compound, Visit visit) {
        const std::string_view bytes = compound.payload_;
        const bool array = compound.type_ == Type::array;
        std::size_t left = count(compound);
        std::size_t at = size_field_bytes(compound.code_);
        Value item;
        if (array && left > 0) {
            at = read_constructor(bytes, at, item);
        }
        for (; left > 0; left = visit(item) ? left - 1 : 0) {
            at = array ? read_content(bytes, at, item) : read(bytes, at, item);
        }
    }

private:
    static std::size_t read_content(std::string_view bytes, std::size_t at, Value& value) {
        const std::size_t start = at + size_field_bytes(value.code_);
        value.payload_ = bytes.substr(start, content_size(value.code_, bytes, at));
        return start + value.payload_.size();
    }

    [[gnu::noinline]] static std::size_t skip_descriptors(std::string_view bytes, std::size_t at) {
        while (bytes[at] == type_code::described) {
            at = skip(bytes, at + 1);
        }
        return at;
    }
};

std::optional<double> Value::floating() const {
    if (type_ != Type::floating) {
        return std::nullopt;
    }
    const std::uint64_t bits = read_big_endian(payload_);
    return payload_.size() == sizeof(float) ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                                            : std::bit_cast<double>(bits);
}

std::optional<std::string_view> Value::text() const {
    if (type_ != Type::string && type_ != Type::symbol) {
        return std::nullopt;
    }
    return payload_;
}

std::vector<Value> Value::items() const {
    std::vector<Value> all;
    all.reserve(ValueReader::count(*this));
    ValueReader::each(*this, [&](const Value& item) {
        all.push_back(item);
        return true;
    });
    return all;
}

Value Value::field(std::size_t index) const {
    Value found;
    if (index >= ValueReader::count(*this)) {
        return found;
    }
    if (type_ != Type::list) {
        found = items().at(index);
        return found;
    }
    std::size_t at = size_field_bytes(code_);
    for (; index > 0; --index) {
        at = ValueReader::skip(payload_, at);
    }
    ValueReader::read(payload_, at, found);
    return found;
}

[[gnu::flatten]] void Value::read_fields(std::span<Value> fields) const {
    const std::size_t count = type_ == Type::list ? std::min(fields.size(), ValueReader::count(*this)) : 0;
    std::size_t at = size_field_bytes(code_);
    for (Value& field : fields.first(count)) {
        at = ValueReader::read(payload_, at, field);
    }
}

Value Value::find(std::string_view key) const {
    Value found;
    if (is_null()) {
        return found;
    }
    bool at_key = true;
    bool matched = false;
    ValueReader::each(*this, [&](const Value& item) {
        if (matched) {
            found = item;
            return false;
        }
        matched = at_key && item.text() == key;
        at_key = !at_key;
        return true;
    });
    return found;
}

[[gnu::flatten]] Result<Value> take_value(std::string_view& input, std::size_t max_values) {
    Result<Value> value;
    ValueChecker checker(input, true, std::min(max_values, input.size() + spare_values));
    if (checker.value(0, input.size(), 0) == ValueChecker::refused) {
        value = checker.error();
    } else {
        input.remove_prefix(ValueReader::read(input, 0, *value));
    }
    return value;
}

Result<std::optional<DescribedPrefix>> peek_described(std::string_view input) {
    std::size_t at = 4;
    std::uint64_t descriptor = 0;
    if (has_small_descriptor(input, 0)) {
        descriptor = byte_at(input, 2);
    } else {
        ValueChecker checker(input, false, max_nesting);
        if (at = checker.constructor(0, input.size(), 0); at == ValueChecker::refused) {
            return checker.ran_out() ? Result<std::optional<DescribedPrefix>>() : checker.error();
        }
        if (input.front() != type_code::described) {
            return fail(Code::invalid, "an AMQP value stands where a described one belongs");
        }
        descriptor = ValueReader::read_descriptor(input, 1);
    }
    const std::uint8_t code = byte_at(input, at - 1);
    if (input.size() - at < size_field_bytes(code)) {
        return std::nullopt;
    }
    return DescribedPrefix{.descriptor = descriptor,
                           .type = types_by_code[code].value_or(Type::null),
                           .prefix_bytes = at + size_field_bytes(code),
                           .content_bytes = content_size(code, input, at)};
}

}  // namespace ferry::amqp
