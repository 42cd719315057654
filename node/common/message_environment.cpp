#include "node/common/message_environment.hpp"

#include <algorithm>

#include "node/common/message_json.hpp"

namespace ferry::node {
namespace {

const ReasonCode<2> unfit_for_environment{
    "unfit-for-environment",
    "a program cannot be given {variable}, which has a zero byte or is longer than {limit}",
    "无法把 {variable} 传给程序：它含有零字节，或超过 {limit}"};

// Windows allows 32,767 characters.
constexpr std::size_t max_variable_bytes = 30 * kibibyte;
constexpr std::string_view property_variable_prefix = "FERRY_PROPERTY_";

bool fits_a_shell_name(std::string_view name) {
    return std::ranges::all_of(
        name, [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; });
}

}  // namespace

Result<> put_in_environment(const amqp::Head& head, const DeliveryFacts& facts,
                            std::map<std::string, std::string>& environment) {
    const auto field = [&](std::size_t index) {
        const amqp::Value value = head.properties.field(index);
        return value.is_null() ? "" : text_of(value);
    };
    // A program sends with the node's rights, so a sender may direct it only to a queue on the sender's own
    // node.
    const Result<Address> to = Address::parse(field(amqp::property::reply_to));
    const bool may_reply =
        to && (to->node.empty() || to->node == facts.origin) && !to->queue.starts_with('-');
    const std::string reply_to = may_reply ? Address{to->queue, facts.origin}.text() : "";
    const Json properties = member_at(json_object(message_members(head)), "properties");
    std::map<std::string, std::string> variables{
        {"FERRY_ID", field(amqp::property::message_id)},
        {"FERRY_ORIGIN", facts.origin},
        {"FERRY_TOPIC", facts.topic},
        {"FERRY_SUBJECT", field(amqp::property::subject)},
        {"FERRY_GROUP", field(amqp::property::group_id)},
        {"FERRY_CONTENT_TYPE", field(amqp::property::content_type)},
        {"FERRY_REPLY_TO", reply_to},
        {"FERRY_CORRELATION_ID", field(amqp::property::correlation_id)},
        {"FERRY_PRIORITY", std::to_string(head.header().priority)},
        {"FERRY_REDELIVERED", facts.redelivered ? "true" : "false"},
        {"FERRY_PROPERTIES", dump_json(properties)}};
    for (const auto& [name, value] : properties.items()) {
        if (fits_a_shell_name(name)) {
            variables[std::string(property_variable_prefix) + name] =
                value.is_string() ? value.get<std::string>() : dump_json(value);
        }
    }
    std::erase_if(environment,
                  [](const auto& entry) { return entry.first.starts_with(property_variable_prefix); });
    for (auto& [name, value] : variables) {
        if (value.size() > max_variable_bytes || value.find('\0') != std::string::npos) {
            return fail(Code::invalid, unfit_for_environment(name, format_size(max_variable_bytes)));
        }
        environment[name] = std::move(value);
    }
    return {};
}

}  // namespace ferry::node
