#include "common/amqp/message.hpp"

#include <algorithm>
#include <array>

#include "common/amqp/codes.hpp"
#include "common/amqp/writer.hpp"
#include "common/base/checksum.hpp"
#include "common/base/codec.hpp"
#include "common/base/text.hpp"

namespace ferry::amqp {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t usual_annotation_bytes = 64;
constexpr std::size_t usual_head_bytes = 112;
constexpr std::size_t max_annotation_bytes = 4 * kibibyte;

// The encoded sections of a head, by their place in it.
struct HeadLayout {
    std::array<std::string_view, section::data - section::header> sections;
    std::size_t bare_offset = 0;
    std::size_t size = 0;
};

tl::unexpected<Error> malformed_message(std::string_view why) {
    return fail(Code::invalid, "the message is not in AMQP 1.0 format: {}", why);
}

Result<std::optional<HeadLayout>> lay_out_head(std::string_view start, bool whole, std::size_t max_bytes) {
    HeadLayout layout;
    std::uint64_t lowest = section::header;
    while (!whole || layout.size < start.size()) {
        const std::string_view rest = start.substr(layout.size);
        const auto peeked = peek_described(rest);
        if (!peeked) {
            return malformed_message(peeked.error().message);
        }
        const std::optional<DescribedPrefix>& next = *peeked;
        if (next && (next->descriptor < lowest || next->descriptor > section::footer)) {
            return malformed_message("a section is unknown, repeated or out of order");
        }
        if (next && next->descriptor >= section::data) {
            break;
        }
        const std::uint64_t size = next ? next->prefix_bytes + next->content_bytes : rest.size();
        if (layout.size + size > max_bytes) {
            return fail(Code::too_large, "the message's properties and annotations take more than {}",
                        format_size(max_bytes));
        }
        if (!next || size > rest.size()) {
            return whole ? malformed_message("it ends inside a section")
                         : Result<std::optional<HeadLayout>>();
        }
        const std::string_view bytes_of_section = rest.substr(0, static_cast<std::size_t>(size));
        layout.sections.at(static_cast<std::size_t>(next->descriptor - section::header)) = bytes_of_section;
        layout.size += bytes_of_section.size();
        if (next->descriptor < section::properties) {
            layout.bare_offset = layout.size;
        }
        lowest = next->descriptor + 1;
    }
    return layout;
}

// Leaves `value` unchanged if the section is missing or malformed.
void read_section(const HeadLayout& layout, std::uint64_t descriptor, Type type, Value& value) {
    std::string_view encoded = layout.sections.at(static_cast<std::size_t>(descriptor - section::header));
    if (encoded.empty()) {
        return;
    }
    if (const auto found = take_value(encoded); found && found->type() == type) {
        value = *found;
    }
}

void write_header(Writer& output, const Header& header) {
    Writer fields;
    fields.boolean(header.durable).ubyte(header.priority);
    header.ttl_ms ? fields.uint(*header.ttl_ms) : fields.null();
    fields.boolean(false).uint(header.delivery_count);
    output.described(section::header).list(fields);
}

// Never returns zero, which readers take to mean "no expiry".
std::optional<std::uint32_t> header_ttl_ms(std::optional<Duration> time_to_live) {
    if (!time_to_live || *time_to_live >= milliseconds(UINT32_MAX)) {
        return std::nullopt;
    }
    return static_cast<std::uint32_t>(std::max(std::chrono::ceil<milliseconds>(*time_to_live), 1ms).count());
}

// The text may come from another node, so it is bounded here and made fit for an AMQP string.
void annotate(Writer& annotations, std::string_view key, std::string_view text) {
    text = text.substr(0, max_annotation_bytes);
    if (!text.empty()) {
        is_utf8(text) ? annotations.symbol(key).string(text)
                      : annotations.symbol(key).string(printable(text));
    }
}

bool changes_properties(const DeliveryFields& stamp) {
    return !stamp.addresses.to.empty() || !stamp.addresses.reply_to.empty() || stamp.drops_expiry;
}

void write_changed_properties(Writer& output, const Value& properties, const DeliveryFields& stamp) {
    const Addresses& addresses = stamp.addresses;
    std::vector<Value> sent = properties.items();
    sent.resize(std::max(sent.size(), property::reply_to + 1));
    Writer fields;
    for (std::size_t index = 0; index < sent.size(); ++index) {
        if (index == property::to && !addresses.to.empty()) {
            fields.string(addresses.to);
        } else if (index == property::reply_to && !addresses.reply_to.empty()) {
            fields.string(addresses.reply_to);
        } else if (index == property::absolute_expiry_time && stamp.drops_expiry) {
            fields.null();
        } else {
            fields.encoded(sent[index].encoded());
        }
    }
    output.described(section::properties).list(fields);
}

// Trailing nulls are left out.
Writer property_fields(const NewHead& head, const Header& header) {
    Writer fields;
    std::size_t next = 0;
    const auto at = [&](std::size_t index) -> Writer& {
        while (next++ < index) {
            fields.null();
        }
        return fields;
    };
    for (const auto& [index, text] :
         {std::pair(property::message_id, &head.id), std::pair(property::to, &head.to),
          std::pair(property::subject, &head.subject), std::pair(property::reply_to, &head.reply_to)}) {
        if (!text->empty()) {
            at(index).string(*text);
        }
    }
    if (!head.encoded_correlation_id.empty()) {
        at(property::correlation_id).encoded(head.encoded_correlation_id);
    }
    if (!head.content_type.empty()) {
        at(property::content_type).symbol(head.content_type);
    }
    if (head.time_to_live && !header.ttl_ms) {
        const auto expiry = std::chrono::ceil<milliseconds>(head.now + *head.time_to_live);
        at(property::absolute_expiry_time).timestamp(expiry.time_since_epoch().count());
    }
    if (!head.group.empty()) {
        at(property::group_id).string(head.group);
    }
    return fields;
}

}  // namespace

Header Head::header() const {
    std::array<Value, 5> fields;
    header_fields.read_fields(fields);
    const auto number = [&](std::size_t index, std::uint64_t otherwise, std::uint64_t most) {
        return std::min(fields[index].unsigned_integer().value_or(otherwise), most);
    };
    Header read;
    read.durable = fields[0].boolean().value_or(false);
    read.priority = static_cast<std::uint8_t>(number(1, default_priority, UINT8_MAX));
    if (const auto ttl_ms = number(2, 0, UINT32_MAX); ttl_ms > 0) {
        read.ttl_ms = static_cast<std::uint32_t>(ttl_ms);
    }
    read.delivery_count = static_cast<std::uint32_t>(number(4, 0, UINT32_MAX));
    return read;
}

std::optional<Duration> Head::time_to_live(WallTime now) const {
    if (const std::uint64_t ttl_ms = header_fields.field(2).unsigned_integer().value_or(0); ttl_ms > 0) {
        return milliseconds(std::min<std::uint64_t>(ttl_ms, UINT32_MAX));
    }
    const std::int64_t expiry_ms =
        properties.field(property::absolute_expiry_time).signed_integer().value_or(0);
    if (expiry_ms <= 0) {
        return std::nullopt;
    }
    const auto left = milliseconds(expiry_ms) - std::chrono::floor<milliseconds>(now.time_since_epoch());
    return std::clamp(left, 1ms, std::chrono::floor<milliseconds>(max_duration));
}

bool Head::expiry_has_passed(WallTime now) const {
    const std::int64_t expiry_ms =
        properties.field(property::absolute_expiry_time).signed_integer().value_or(0);
    return expiry_ms > 0 && expiry_ms <= now.time_since_epoch() / 1ms;
}

Result<std::optional<Head>> scan_head(std::string_view start, bool whole_message, std::size_t max_bytes) {
    const auto layout = lay_out_head(start, whole_message, max_bytes);
    if (!layout) {
        return fail(layout.error());
    }
    if (!*layout) {
        return std::nullopt;
    }
    constexpr std::array types = {Type::list, Type::map, Type::map, Type::list, Type::map};
    Head head{.bare_offset = (*layout)->bare_offset, .body_offset = (*layout)->size};
    const std::array<Value*, types.size()> kept{&head.header_fields, nullptr, &head.annotations,
                                                &head.properties, &head.application_properties};
    for (std::size_t index = 0; index < types.size(); ++index) {
        std::string_view encoded = (*layout)->sections[index];
        if (encoded.empty()) {
            continue;
        }
        const auto value = take_value(encoded);
        if (!value) {
            return malformed_message(value.error().message);
        }
        if (value->type() != types[index] && !value->is_null()) {
            return malformed_message("a section has the wrong type");
        }
        if (kept[index] != nullptr) {
            *kept[index] = *value;
        }
    }
    return head;
}

Head properties_in(std::string_view message) {
    Head head;
    if (const auto layout = lay_out_head(message, true, max_head_bytes); layout && *layout) {
        read_section(**layout, section::properties, Type::list, head.properties);
        read_section(**layout, section::application_properties, Type::map, head.application_properties);
    }
    return head;
}

std::string_view group_in(std::string_view message) {
    Value properties;
    if (const auto layout = lay_out_head(message, true, max_head_bytes); layout && *layout) {
        read_section(**layout, section::properties, Type::list, properties);
    }
    return properties.field(property::group_id).text().value_or("");
}

std::string rewrite_head(const Head& head, const DeliveryFields& stamp) {
    Header header = head.header();
    header.ttl_ms = header_ttl_ms(stamp.time_to_live);
    header.delivery_count = stamp.failed_deliveries;

    Writer annotations;
    annotations.reserve(head.bare_offset + usual_annotation_bytes);
    const std::vector<Value> sent = head.annotations.items();
    for (std::size_t key = 0; key + 1 < sent.size(); key += 2) {
        if (!sent[key].text().value_or("").starts_with(annotation_prefix)) {
            annotations.encoded(sent[key].encoded()).encoded(sent[key + 1].encoded());
        }
    }
    annotate(annotations, origin_annotation, stamp.origin);
    annotate(annotations, dead_reason_annotation, stamp.dead_reason);
    if (!stamp.dead_code.empty()) {
        annotations.symbol(dead_code_annotation).binary(stamp.dead_code);
    }
    annotate(annotations, dead_address_annotation, stamp.dead_address);
    annotate(annotations, forwarder_annotation, stamp.forwarder);
    annotate(annotations, topic_annotation, stamp.topic);
    annotate(annotations, replayed_annotation, stamp.replayed ? "true" : "");
    for (const auto& [key, kind] : {std::pair(jms_to_annotation, stamp.addresses.to_kind),
                                    std::pair(jms_reply_to_annotation, stamp.addresses.reply_to_kind)}) {
        if (kind) {
            annotations.symbol(key).signed_byte(static_cast<std::int8_t>(*kind));
        }
    }
    if (stamp.body_bytes >= min_announced_body_bytes) {
        annotations.symbol(body_bytes_annotation).ulong(stamp.body_bytes);
    }

    Writer output;
    output.reserve(annotations.bytes().size() + usual_annotation_bytes);
    write_header(output, header);
    output.described(section::message_annotations).map(annotations);
    if (changes_properties(stamp)) {
        write_changed_properties(output, head.properties, stamp);
    }
    return output.take();
}

std::size_t replaced_head_bytes(const Head& head, const DeliveryFields& stamp) {
    return head.bare_offset + (changes_properties(stamp) ? head.properties.encoded().size() : 0);
}

std::string encode_head(const NewHead& head) {
    const Header header{
        .durable = head.durable, .priority = head.priority, .ttl_ms = header_ttl_ms(head.time_to_live)};
    Writer output;
    output.reserve(usual_head_bytes);
    write_header(output, header);
    if (head.delay) {
        const auto delay_ms = std::chrono::ceil<milliseconds>(*head.delay).count();
        output.described(section::message_annotations)
            .map(Writer().symbol(delivery_delay_annotation).signed_long(delay_ms));
    }

    output.described(section::properties).list(property_fields(head, header));

    Writer pairs;
    for (const auto& [name, value] : head.properties) {
        pairs.string(name);
        is_utf8(value) ? pairs.string(value) : pairs.binary(value);
    }
    for (const auto& [name, value] : head.number_properties) {
        pairs.string(name).signed_long(value);
    }
    for (const auto& [name, value] : head.encoded_properties) {
        pairs.string(name).encoded(value);
    }
    if (!pairs.empty()) {
        output.described(section::application_properties).map(pairs);
    }
    return output.take();
}

std::string id_for_key(std::string_view node, std::string_view user, std::string_view address,
                       std::string_view key) {
    const std::string scope =
        Encoder().text(node).text(user).text(without_node(address, node)).text(key).take();
    return fmt::format("{:016x}{:016x}", checksum(scope, 1), checksum(scope, 2));
}

std::string text_section(std::string_view text) {
    Writer output;
    is_utf8(text) ? output.described(section::value).string(text)
                  : output.described(section::data).binary(text);
    return output.take();
}

std::string data_prefix(std::uint64_t size) {
    return Writer().described(section::data).binary_prefix(size).take();
}

std::string text_message(std::string_view text) {
    return encode_head({}) + text_section(text);
}

}  // namespace ferry::amqp
