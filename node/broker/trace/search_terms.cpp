#include "node/broker/trace/search_terms.hpp"

#include "common/amqp/selector/selector.hpp"
#include "common/base/checksum.hpp"

namespace ferry::broker::trace {
namespace {

constexpr std::size_t max_traced_properties = 32;
constexpr std::size_t max_shown_id_bytes = 128;
constexpr std::string_view file_name_property = "filename";

Term property_term(std::string_view name, std::string_view value) {
    return checksum(value, checksum(name));
}

// JMS clients show an id with a type prefix, and other clients show it without.
std::string_view bare_id(std::string_view id) {
    for (const std::string_view prefix :
         {"ID:AMQP_NO_PREFIX:", "ID:AMQP_UUID:", "ID:AMQP_ULONG:", "ID:AMQP_BINARY:", "ID:AMQP_STRING:"}) {
        if (id.starts_with(prefix)) {
            return id.substr(prefix.size());
        }
    }
    return id;
}

Term id_term(std::string_view id) {
    return checksum(bare_id(id), 1);
}

// Hashes the value as an operator would type it. Values of other types cannot be searched for.
std::optional<Term> typed_property_term(std::string_view name, const amqp::Value& value) {
    switch (value.type()) {
        case amqp::Type::string:
        case amqp::Type::symbol:
            return property_term(name, value.bytes());
        case amqp::Type::boolean:
            return property_term(name, *value.boolean() ? "true" : "false");
        case amqp::Type::unsigned_integer:
            return property_term(name, std::to_string(*value.unsigned_integer()));
        case amqp::Type::signed_integer:
        case amqp::Type::timestamp:
            return property_term(name, std::to_string(*value.signed_integer()));
        case amqp::Type::floating:
            return property_term(name, value.bytes().size() == sizeof(float)
                                           ? fmt::format("{}", static_cast<float>(*value.floating()))
                                           : fmt::format("{}", *value.floating()));
        default:
            return std::nullopt;
    }
}

}  // namespace

Term name_of(const queue::Message& message) {
    return checksum(message.envelope.born.time_since_epoch().count(),
                    checksum(message.origin, message.body.checksum));
}

Identity identify(const queue::Message& message, std::string_view key) {
    const amqp::Head head = amqp::properties_in(message.start().view());
    const auto text_id = head.properties.field(amqp::property::message_id).text();
    Identity identity{std::string(text_id ? *text_id : bare_id(amqp::jms_message_id(head))), message.origin,
                      message.envelope.born, message.body.size};
    if (!identity.id.empty()) {
        identity.terms.push_back(id_term(identity.id));
        identity.id.resize(std::min(identity.id.size(), max_shown_id_bytes));
    }
    if (!key.empty()) {
        identity.terms.push_back(property_term(amqp::key_property, key));
    }
    const std::vector<amqp::Value> items = head.application_properties.items();
    for (std::size_t at = 0; at + 1 < items.size(); at += 2) {
        const std::string_view name = items[at].bytes();
        const bool special = name == file_name_property || name == amqp::key_property;
        const auto term = at < 2 * max_traced_properties || special ? typed_property_term(name, items[at + 1])
                                                                    : std::nullopt;
        // A client's property map can repeat a name, so the number of terms is capped too.
        if (!term || identity.terms.size() > max_traced_properties + 4) {
            continue;
        }
        identity.terms.push_back(*term);
        const std::string_view path = items[at + 1].bytes();
        if (name == file_name_property && path.find('/') != std::string_view::npos) {
            identity.terms.push_back(property_term(name, path.substr(path.rfind('/') + 1)));
        }
    }
    return identity;
}

std::vector<Term> terms_of(const TraceQuery& query) {
    std::vector<Term> terms;
    if (!query.id.empty()) {
        terms.push_back(id_term(query.id));
    }
    if (!query.key.empty()) {
        terms.push_back(property_term(amqp::key_property, query.key));
    }
    if (!query.name.empty()) {
        terms.push_back(property_term(file_name_property, query.name));
    }
    for (const auto& [name, value] : query.properties) {
        terms.push_back(property_term(name, value));
    }
    return terms;
}

}  // namespace ferry::broker::trace
