#include "node/gateway/http/message_response.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "node/common/message_json.hpp"
#include "node/gateway/http/encodings.hpp"

namespace ferry::node::http {
namespace {

// Proxies and clients refuse long heads.
constexpr std::size_t max_description_header_bytes = 2048;
constexpr std::size_t max_shown_text_bytes = 1024;
constexpr std::size_t max_shown_name_bytes = 255;

std::string served_content_type(const DeliveredBody& message) {
    if (message.kind() == amqp::BodyKind::structured) {
        return "application/x-amqp-sections";
    }
    const std::string_view given =
        message.head().properties.field(amqp::property::content_type).text().value_or("");
    if (!given.empty() && given.size() <= max_shown_text_bytes && is_printable_ascii(given)) {
        return std::string(given);
    }
    return message.kind() == amqp::BodyKind::text ? "text/plain; charset=utf-8" : "application/octet-stream";
}

// "attachment" keeps a browser from showing the body as a page.
std::string disposition_of(const DeliveredBody& message) {
    std::string_view name = message.head().application_properties.find("filename").text().value_or("");
    name.remove_prefix(name.find_last_of("/\\") + 1);
    if (name.empty() || name.size() > max_shown_name_bytes) {
        return "attachment";
    }
    const std::string encoded = percent_encode(name);
    return encoded == name ? fmt::format(R"(attachment; filename="{}")", name)
                           : "attachment; filename*=UTF-8''" + encoded;
}

Json description_of(const Lease& lease) {
    const DeliveredBody& message = lease.message();
    const broker::Delivery& delivery = message.delivery();
    JsonMembers members = message_members(message.head());
    members.insert(members.end(), {{"size", message.size()},
                                   {"priority", std::min(message.head().header().priority, highest_priority)},
                                   {"origin", delivery.origin},
                                   {"redelivered", delivery.failed_deliveries > 0},
                                   {"lease", lease.id()},
                                   {"lease_seconds", lease.term()}});
    if (delivery.replayed) {
        members.emplace_back("replayed", true);
    }
    if (delivery.time_to_live) {
        members.emplace_back("ttl_ms", *delivery.time_to_live / 1ms);
    }
    if (!delivery.dead_reason.empty()) {
        members.emplace_back("dead_reason", delivery.dead_reason.sentence());
    }
    for (const auto& [name, text] :
         {std::pair("topic", &delivery.topic), std::pair("forwarder", &delivery.forwarder),

          std::pair("dead_address", &delivery.dead_address)}) {
        if (!text->empty()) {
            members.emplace_back(name, *text);
        }
    }
    return json_object(members);
}

}  // namespace

Response description_response(const Lease& lease) {
    return json_response(200, dump_json(description_of(lease))).with("Ferry-Lease", lease.id());
}

Response body_response(const Lease& lease) {
    const DeliveredBody& message = lease.message();
    Response response{200,
                      {{"Content-Type", served_content_type(message)},
                       {"Content-Disposition", disposition_of(message)},
                       {"Accept-Ranges", "bytes"},
                       {"ETag", entity_tag(lease)},
                       {"Ferry-Lease", lease.id()},
                       {"Ferry-Redelivered", message.delivery().failed_deliveries > 0 ? "true" : "false"}}};
    if (std::string json = dump_json(description_of(lease), /*ascii_only=*/true);
        json.size() <= max_description_header_bytes) {
        response.headers.emplace_back("Ferry-Message", std::move(json));
    }
    return response;
}

std::string entity_tag(const Lease& lease) {
    return '"' + lease.id() + '"';
}

std::optional<ByteRange> parse_range(std::string_view header, std::uint64_t size) {
    constexpr std::string_view unit = "bytes=";
    if (lower_case(header.substr(0, unit.size())) != unit) {
        return std::nullopt;
    }
    const std::vector<std::string_view> ends = split(trimmed(header.substr(unit.size())), '-');
    if (ends.size() != 2) {
        return std::nullopt;
    }
    const std::optional<std::uint64_t> first = parse_digits(ends[0]);
    const std::optional<std::uint64_t> last = parse_digits(ends[1]);
    if (ends[0].empty() && last) {
        return ByteRange{minus(size, *last), size};
    }
    if (!first || (!ends[1].empty() && (!last || *last < *first))) {
        return std::nullopt;
    }
    return ByteRange{*first, std::min(plus(last.value_or(unlimited), 1), size)};
}

}  // namespace ferry::node::http
