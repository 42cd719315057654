#include "tools/message_json.hpp"

#include <nlohmann/json.hpp>

#include "amqp/codes.hpp"
#include "base/text.hpp"

namespace ferry::tools {
namespace {

// Sorted by key: the ordered kind would take quadratic time over a sender's large map.
using MessageJson = nlohmann::json;

std::string one_line(const MessageJson& value) {
    return value.dump(-1, ' ', false, MessageJson::error_handler_t::replace);
}

std::string base64(std::string_view bytes) {
    constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string text;
    for (std::size_t at = 0; at < bytes.size(); at += 3) {
        const std::string_view group = bytes.substr(at, 3);
        const std::uint64_t bits = amqp::read_big_endian(group) << (8 * (3 - group.size()));
        for (std::size_t digit = 0; digit < 4; ++digit) {
            text += digit <= group.size() ? digits[(bits >> (18 - 6 * digit)) % 64] : '=';
        }
    }
    return text;
}

std::string uuid_text(std::string_view bytes) {
    const auto part = [&](std::size_t at, std::size_t size) {
        return amqp::read_big_endian(bytes.substr(at, size));
    };
    return fmt::format("{:08x}-{:04x}-{:04x}-{:04x}-{:012x}", part(0, 4), part(4, 2), part(6, 2), part(8, 2),
                       part(10, 6));
}

MessageJson json_of(const amqp::Value& value);

std::string key_text(const amqp::Value& value) {
    // A key that is a map would have its quotes escaped once more at each level, doubling its size.
    if (value.type() >= amqp::Type::list) {
        return base64(value.bytes());
    }
    const MessageJson key = json_of(value);
    return key.is_string() ? key.get<std::string>() : one_line(key);
}

// The reader has limited the nesting, and with it this recursion.
MessageJson json_of(const amqp::Value& value) {
    const std::vector<amqp::Value> items = value.items();
    MessageJson compound = value.type() == amqp::Type::map ? MessageJson::object() : MessageJson::array();
    switch (value.type()) {
        case amqp::Type::null:
            return nullptr;
        case amqp::Type::boolean:
            return *value.boolean();
        case amqp::Type::unsigned_integer:
        case amqp::Type::character:
            return *value.unsigned_integer();
        case amqp::Type::signed_integer:
        case amqp::Type::timestamp:
            return *value.signed_integer();
        case amqp::Type::floating:
            return *value.floating();
        case amqp::Type::uuid:
            return uuid_text(value.bytes());
        case amqp::Type::string:
        case amqp::Type::symbol:
            return std::string(value.bytes());
        case amqp::Type::binary:
        case amqp::Type::decimal:
            return base64(value.bytes());
        case amqp::Type::map:
            for (std::size_t key = 0; key + 1 < items.size(); key += 2) {
                compound[key_text(items[key])] = json_of(items[key + 1]);
            }
            break;
        case amqp::Type::list:
        case amqp::Type::array:
            for (const amqp::Value& item : items) {
                compound.push_back(json_of(item));
            }
    }
    return compound;
}

// A section is read by itself, so that its parts are limited by its own size and not by what follows it.
Result<amqp::Value> take_section(std::string_view& sections) {
    const auto opening = amqp::peek_described(sections);
    std::string_view section = opening && *opening
                                   ? sections.substr(0, (*opening)->prefix_bytes + (*opening)->content_bytes)
                                   : sections;
    auto value = amqp::take_value(section);
    if (value) {
        sections.remove_prefix(value->encoded().size());
    } else if (value.error().code == Code::too_large) {
        return fail(Code::too_large,
                    "the next message stays in the queue: its body is too complex for JSON ({}); receive it "
                    "with an AMQP client",
                    value.error().message);
    }
    return value;
}

Result<MessageJson> json_of_sections(std::string_view sections) {
    MessageJson joined = MessageJson::array();
    while (!sections.empty()) {
        const auto value = take_section(sections);
        if (!value) {
            return fail(value.error());
        }
        if (value->descriptor() != amqp::section::sequence) {
            return json_of(*value);
        }
        for (const amqp::Value& item : value->items()) {
            joined.push_back(json_of(item));
        }
    }
    return joined;
}

MessageJson describe(const client::Received& message) {
    const amqp::Head& head = message.head;
    MessageJson line;
    line["id"] = json_of(head.properties.field(amqp::property::message_id));
    line["priority"] = head.header.priority;
    line["origin"] = message.annotation(amqp::origin_annotation);
    line["redelivered"] = head.header.delivery_count > 0;
    line["properties"] =
        head.application_properties.is_null() ? MessageJson::object() : json_of(head.application_properties);
    if (head.header.ttl_ms) {
        line["ttl_ms"] = *head.header.ttl_ms;
    }
    for (const auto& [name, index] : {std::pair{"subject", amqp::property::subject},
                                      {"reply_to", amqp::property::reply_to},
                                      {"correlation_id", amqp::property::correlation_id},
                                      {"content_type", amqp::property::content_type}}) {
        if (const amqp::Value value = head.properties.field(index); !value.is_null()) {
            line[name] = json_of(value);
        }
    }
    if (const std::string_view reason = message.annotation(amqp::dead_reason_annotation); !reason.empty()) {
        line["dead_reason"] = reason;
        line["dead_address"] = message.annotation(amqp::dead_address_annotation);
    }
    return line;
}

}  // namespace

std::string json_line(const JsonFields& fields) {
    MessageJson line;
    for (const auto& field : fields) {
        std::visit([&](const auto& value) { line[field.first] = value; }, field.second);
    }
    return one_line(line);
}

Result<std::string> structured_body_as_json(std::string_view sections) {
    return json_of_sections(sections).map(one_line);
}

Result<std::string> describe_with_body(const client::Received& message, amqp::BodyKind kind,
                                       std::string_view body) {
    MessageJson line = describe(message);
    if (kind == amqp::BodyKind::structured) {
        auto value = json_of_sections(body);
        if (!value) {
            return fail(value.error());
        }
        line["body"] = std::move(*value);
    } else if (is_utf8(body)) {
        line["body"] = body;
    } else {
        line["body_base64"] = base64(body);
    }
    return one_line(line);
}

std::string describe_with_path(const client::Received& message, const std::string& path, std::uint64_t size) {
    MessageJson line = describe(message);
    line["path"] = path;
    line["size"] = size;
    return one_line(line);
}

std::string id_text(const client::Received& message) {
    const amqp::Value id = message.head.properties.field(amqp::property::message_id);
    return id.is_null() ? "" : key_text(id);
}

}  // namespace ferry::tools
