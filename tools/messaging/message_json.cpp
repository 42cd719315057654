#include "tools/messaging/message_json.hpp"

#include <algorithm>

#include "node/common/message_json.hpp"

namespace ferry::tools {
namespace {

const ReasonCode<1> body_too_complex{
    "body-too-complex",
    "the next message stays in the queue: its body is too complex for JSON ({cause}); receive it with an "
    "AMQP client",
    "下一条消息仍留在队列中：其消息体过于复杂，无法转为 JSON（{cause}）；请用 AMQP 客户端接收"};

Error stays_in_queue(const Error& error) {
    if (error.code != Code::too_large) {
        return error;
    }
    return Error::of(Code::too_large, body_too_complex(error));
}

JsonMembers describe(const client::Received& message) {
    const amqp::Header header = message.head.header();
    JsonMembers line = node::message_members(message.head);
    line.insert(line.end(), {{"priority", header.priority},
                             {"origin", message.annotation(amqp::origin_annotation)},
                             {"redelivered", header.delivery_count > 0}});
    if (header.delivery_count > 0) {
        line.emplace_back("failed_deliveries", header.delivery_count);
    }
    if (!message.annotation(amqp::replayed_annotation).empty()) {
        line.emplace_back("replayed", true);
    }
    if (header.ttl_ms) {
        line.emplace_back("ttl_ms", *header.ttl_ms);
    }
    for (const auto& [name, key] :
         {std::pair{"topic", amqp::topic_annotation}, {"forwarder", amqp::forwarder_annotation}}) {
        if (const std::string_view value = message.annotation(key); !value.empty()) {
            line.emplace_back(name, value);
        }
    }
    if (const std::string_view reason = message.annotation(amqp::dead_reason_annotation); !reason.empty()) {
        line.emplace_back("dead_reason", reason);
        line.emplace_back("dead_address", message.annotation(amqp::dead_address_annotation));
    }
    return line;
}

}  // namespace

std::string json_line(JsonMembers members) {
    std::ranges::sort(members, {}, &JsonMembers::value_type::first);
    return dump_json(json_object(std::move(members)));
}

Result<std::string> structured_body_as_json(std::string_view sections) {
    return node::structured_body_json(sections)
        .map([](const Json& body) { return dump_json(body); })
        .map_error(stays_in_queue);
}

Result<std::string> describe_with_body(const client::Received& message, amqp::BodyKind kind,
                                       std::string_view body) {
    auto member = node::body_member(kind, body);
    if (!member) {
        return fail(stays_in_queue(member.error()));
    }
    JsonMembers line = describe(message);
    line.push_back(std::move(*member));
    return json_line(std::move(line));
}

std::string describe_with_path(const client::Received& message, const std::string& path, std::uint64_t size) {
    JsonMembers line = describe(message);
    line.insert(line.end(), {{"path", path}, {"size", size}});
    return json_line(std::move(line));
}

std::string id_text(const client::Received& message) {
    const amqp::Value id = message.head.properties.field(amqp::property::message_id);
    return id.is_null() ? "" : node::text_of(id);
}

}  // namespace ferry::tools
