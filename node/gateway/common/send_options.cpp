#include "node/gateway/common/send_options.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace ferry::node {
namespace {

const ReasonCode<2> foreign_user_id{"foreign-user-id",
                                    "user {user} may not send a message whose user-id is {claimed}",
                                    "用户 {user} 不能发送 user-id 为 {claimed} 的消息"};
const ReasonCode<1> delay_too_long{"delay-too-long", "a message can be delayed by {limit} at most",
                                   "消息最多只能延迟 {limit}"};
const ReasonCode<1> receipts_need_queue{
    "receipts-need-queue",
    "receipts need a queue to go to: name it in the property {property}, or as the reply-to",
    "回执需要一个接收队列：请在属性 {property} 或 reply-to 中指定"};
const ReasonCode<1> receipts_in_senders_name{"receipts-in-senders-name",
                                             "receipts are sent in the sender's name, and {cause}",
                                             "回执以发送方的名义发送，而{cause}"};

// The local socket has no login, and any process that can open it is trusted.
Result<> check_user_id(const amqp::Head& head, const Rights& rights) {
    const std::string_view claimed = head.properties.field(amqp::property::user_id).bytes();
    if (claimed.empty() || rights.user_name().empty() || claimed == rights.user_name()) {
        return {};
    }
    return fail(Code::forbidden, foreign_user_id(quote(rights.user_name()), quote(claimed)));
}

Result<std::int64_t> milliseconds_in(const amqp::Head& head, std::string_view annotation) {
    const amqp::Value value = head.annotations.find(annotation);
    if (value.is_null()) {
        return 0;
    }
    if (value.type() == amqp::Type::unsigned_integer) {
        return static_cast<std::int64_t>(std::min<std::uint64_t>(*value.unsigned_integer(), INT64_MAX));
    }
    if (const auto number = value.signed_integer(); number && *number >= 0) {
        return *number;
    }
    return fail(Code::invalid, "the annotation {} must be a whole number of milliseconds, not below zero",
                annotation);
}

Result<> read_delay(const amqp::Head& head, WallTime now, broker::Send& send) {
    const auto at_ms = milliseconds_in(head, amqp::delivery_time_annotation);
    const auto after_ms = milliseconds_in(head, amqp::delivery_delay_annotation);
    if (!at_ms || !after_ms) {
        return fail(at_ms ? after_ms.error() : at_ms.error());
    }
    const std::int64_t delay_ms = *at_ms > 0 ? *at_ms - now.time_since_epoch() / 1ms : *after_ms;
    if (delay_ms > max_duration / 1ms) {
        return fail(Code::invalid, delay_too_long(format_duration(max_duration)));
    }
    if (delay_ms > 0) {
        send.delay = delay_ms * 1ms;
    }
    return {};
}

Result<> read_key(const amqp::Head& head, broker::Send& send) {
    const amqp::Value key = head.application_properties.find(amqp::key_property);
    send.key = key.text().value_or("");
    if (!key.is_null() && (send.key.empty() || send.key.size() > broker::max_key_bytes)) {
        return fail(Code::invalid, "the property {} must be a string of 1 to {} bytes", amqp::key_property,
                    broker::max_key_bytes);
    }
    return {};
}

Result<> read_receipts(const amqp::Head& head, const Rights& rights, broker::Receipts& receipts) {
    const amqp::Value asked = head.application_properties.find(amqp::receipts_property);
    if (asked.is_null()) {
        return {};
    }
    std::string words(asked.text().value_or(""));
    std::erase(words, ' ');
    const bool both = words == "arrival,consumption" || words == "consumption,arrival" || words == "both";
    receipts.arrival = both || words == "arrival";
    receipts.consumption = both || words == "consumption";
    if (!receipts.arrival && !receipts.consumption) {
        return fail(Code::invalid,
                    R"(the property {} must be "arrival", "consumption" or "arrival,consumption")",
                    amqp::receipts_property);
    }
    const amqp::Value named = head.application_properties.find(amqp::receipt_to_property);
    receipts.to =
        (named.is_null() ? head.properties.field(amqp::property::reply_to) : named).text().value_or("");
    if (receipts.to.empty()) {
        return fail(Code::invalid, receipts_need_queue(amqp::receipt_to_property));
    }
    return rights.may_send(receipts.to).map_error([](const Error& why) {
        return Error::of(why.code, receipts_in_senders_name(why));
    });
}

}  // namespace

Result<broker::Send> send_options(const amqp::Head& head, std::string address, const Rights& rights,
                                  WallTime now) {
    const amqp::Header header = head.header();
    Result<broker::Send> send;
    send->address = std::move(address);
    send->priority = std::min(header.priority, highest_priority);
    send->time_to_live = head.time_to_live(now);
    send->persistent = header.durable;
    if (const Result<> read = check_user_id(head, rights)
                                  .and_then([&] { return read_delay(head, now, *send); })
                                  .and_then([&] { return read_key(head, *send); })
                                  .and_then([&] { return read_receipts(head, rights, send->receipts); });
        !read) {
        send = fail(read.error());
    }
    return send;
}

}  // namespace ferry::node
