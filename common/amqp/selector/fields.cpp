#include "common/amqp/selector/fields.hpp"

#include <algorithm>
#include <utility>

#include "common/amqp/selector/selector.hpp"

namespace ferry::amqp {
namespace {

constexpr std::string_view jms_id_prefix = "ID:";

std::string hex_of_id(std::string_view bytes, std::string_view digits) {
    std::string hex;
    for (const char byte : bytes) {
        hex += digits[static_cast<unsigned char>(byte) / 16];
        hex += digits[static_cast<unsigned char>(byte) % 16];
    }
    return hex;
}

// As Qpid JMS does it. `bare_prefix` goes before a string that lacks "ID:".
std::string render_jms_id(const Value& id, std::string_view bare_prefix) {
    if (id.type() == Type::uuid) {
        std::string hex = hex_of_id(id.bytes(), "0123456789abcdef");
        for (const std::size_t dash : {8, 13, 18, 23}) {
            hex.insert(dash, 1, '-');
        }
        return "ID:AMQP_UUID:" + hex;
    }
    if (id.type() == Type::binary) {
        return "ID:AMQP_BINARY:" + hex_of_id(id.bytes(), "0123456789ABCDEF");
    }
    if (const auto number = id.unsigned_integer()) {
        return "ID:AMQP_ULONG:" + std::to_string(*number);
    }
    const auto text = id.text();
    if (!text) {
        return {};
    }
    if (!text->starts_with(jms_id_prefix)) {
        return std::string(bare_prefix).append(*text);
    }
    for (const std::string_view marker :
         {"AMQP_UUID:", "AMQP_ULONG:", "AMQP_BINARY:", "AMQP_STRING:", "AMQP_NO_PREFIX:"}) {
        if (text->substr(jms_id_prefix.size()).starts_with(marker)) {
            return std::string("ID:AMQP_STRING:").append(*text);
        }
    }
    return std::string(*text);
}

}  // namespace

std::string jms_message_id(const Head& head) {
    return render_jms_id(head.properties.field(property::message_id), "ID:AMQP_NO_PREFIX:");
}

std::string jms_correlation_id(const Head& head) {
    return render_jms_id(head.properties.field(property::correlation_id), "");
}

namespace selecting {
namespace {

Operand operand_of(const Value& value) {
    switch (value.type()) {
        case Type::null:
            return Unknown();
        case Type::boolean:
            return *value.boolean();
        case Type::string:
        case Type::symbol:
            return *value.text();
        case Type::signed_integer:
        case Type::timestamp:
            return *value.signed_integer();
        case Type::unsigned_integer: {
            const std::uint64_t number = *value.unsigned_integer();
            return std::in_range<std::int64_t>(number) ? Operand(static_cast<std::int64_t>(number))
                                                       : static_cast<double>(number);
        }
        case Type::floating:
            return value.bytes().size() == sizeof(float) ? Operand(static_cast<float>(*value.floating()))
                                                         : *value.floating();
        default:
            return Foreign();
    }
}

}  // namespace

std::optional<HeaderField> header_field_named(std::string_view name) {
    using enum HeaderField;
    constexpr std::array<std::pair<std::string_view, HeaderField>, 15> names{{
        {"JMSDeliveryMode", delivery_mode},
        {"JMSPriority", priority},
        {"JMSMessageID", message_id},
        {"JMSCorrelationID", correlation_id},
        {"JMSTimestamp", timestamp},
        {"JMSType", type},
        {"JMSExpiration", expiration},
        {"JMSDeliveryTime", delivery_time},
        {"JMSRedelivered", redelivered},
        {"JMSDestination", destination},
        {"JMSReplyTo", reply_to},
        {"JMSXGroupID", group},
        {"JMSXGroupSeq", group_sequence},
        {"JMSXUserID", user},
        {"JMSXDeliveryCount", delivery_count},
    }};
    for (const auto& [known, field] : names) {
        if (known == name) {
            return field;
        }
    }
    return std::nullopt;
}

MessageFields::MessageFields(const Head& head, std::uint32_t failed_deliveries, const Slots& slots)
    : head_(head), failed_deliveries_(failed_deliveries) {
    if (slots.size() <= few_.size()) {
        return;
    }
    many_.resize(slots.size());
    const std::vector<Value> items = head.application_properties.items();
    for (std::size_t key = 0; key + 1 < items.size(); key += 2) {
        const auto slot = items[key].text() ? slots.find(*items[key].text()) : slots.end();
        if (slot != slots.end() && !many_[slot->second]) {
            many_[slot->second] = operand_of(items[key + 1]);
        }
    }
}

Operand MessageFields::property(std::size_t slot, std::string_view name) {
    if (!many_.empty()) {
        return many_[slot].value_or(Unknown());
    }
    if (!few_[slot]) {
        few_[slot] = operand_of(head_.application_properties.find(name));
    }
    return *few_[slot];
}

Operand MessageFields::id(std::size_t index, std::string (*render)(const Head&), std::string& rendered) {
    if (head_.properties.field(index).is_null()) {
        return Unknown();
    }
    if (rendered.empty()) {
        rendered = render(head_);
    }
    return std::string_view(rendered);
}

Operand MessageFields::header(HeaderField field) {
    namespace index = amqp::property;
    const auto at = [this](std::size_t place) { return head_.properties.field(place); };
    const auto time_at = [&](std::size_t place) { return at(place).signed_integer().value_or(0); };
    switch (field) {
        case HeaderField::delivery_mode:
            return std::string_view(head_.header().durable ? "PERSISTENT" : "NON_PERSISTENT");
        case HeaderField::priority:
            return std::int64_t{std::min(head_.header().priority, highest_priority)};
        case HeaderField::message_id:
            return id(index::message_id, jms_message_id, message_id_);
        case HeaderField::correlation_id:
            return id(index::correlation_id, jms_correlation_id, correlation_id_);
        case HeaderField::timestamp:
            return time_at(index::creation_time);
        case HeaderField::type:
            return operand_of(at(index::subject));
        case HeaderField::expiration:
            return time_at(index::absolute_expiry_time);
        case HeaderField::delivery_time:
            if (!delivery_time_) {
                delivery_time_ = head_.annotations.find(delivery_time_annotation)
                                     .signed_integer()
                                     .value_or(time_at(index::creation_time));
            }
            return *delivery_time_;
        case HeaderField::redelivered:
            return failed_deliveries_ > 0;
        case HeaderField::destination:
            return operand_of(at(index::to));
        case HeaderField::reply_to:
            return operand_of(at(index::reply_to));
        case HeaderField::group:
            return operand_of(at(index::group_id));
        case HeaderField::group_sequence: {
            const auto number = at(index::group_sequence).unsigned_integer();
            return number ? Operand(std::int64_t{static_cast<std::int32_t>(*number)}) : Unknown();
        }
        case HeaderField::user: {
            const std::string_view name = at(index::user_id).bytes();
            return name.empty() ? Operand() : name;
        }
        case HeaderField::delivery_count:
            return std::int64_t{failed_deliveries_} + 1;
    }
    return Unknown();
}

}  // namespace selecting
}  // namespace ferry::amqp
