#include "node/gateway/webhook/request.hpp"

#include "common/io/os/files.hpp"
#include "node/gateway/common/request_reply.hpp"

namespace ferry::node::webhook {
namespace {

// libcurl takes "Name:" to mean no header, and "Name;" an empty one.
std::string header_line(const std::string& name, const std::string& value) {
    return value.empty() ? name + ';' : fmt::format("{}: {}", name, value);
}

std::string content_type_of(const DeliveredBody& message) {
    std::string given = message.field(amqp::property::content_type);
    if (message.kind() == amqp::BodyKind::structured) {
        return "application/json";
    }
    if (!given.empty() && is_header_value(given)) {
        return given;
    }
    return message.kind() == amqp::BodyKind::text ? "text/plain; charset=utf-8" : "application/octet-stream";
}

// A message without an id has a tag, which is as lasting on this node.
std::string idempotency_key_of(const DeliveredBody& message) {
    std::string id = message.field(amqp::property::message_id);
    if (!id.empty() && is_header_value(id)) {
        return id;
    }
    const std::string encoded = io::percent_encode(id);
    return !id.empty() && is_header_value(encoded) ? encoded
                                                   : io::percent_encode(message.delivery().tag.text());
}

}  // namespace

io::HttpRequest request_for(const DeliveredBody& message, const config::Webhook& settings) {
    const broker::Delivery& delivery = message.delivery();
    std::map<std::string, std::string> lines;  // by lower-case name; a later one replaces an earlier one
    const auto set = [&](const std::string& name, const std::string& value) {
        lines[lower_case(name)] = header_line(name, value);
    };
    for (const std::string& name : settings.keep_headers) {
        const auto value = message.head().application_properties.find(property_for_header(name)).text();
        if (value && is_header_value(*value)) {
            set(name, std::string(*value));
        }
    }
    for (const auto& [name, text] : {std::pair{"Ferry-Origin", delivery.origin},
                                     {"Ferry-Subject", message.field(amqp::property::subject)},
                                     {"Ferry-Filename", message.property("filename")},
                                     {"Ferry-Redelivered", delivery.failed_deliveries > 0 ? "true" : ""}}) {
        const std::string encoded = io::percent_encode(text);
        encoded.empty() || !is_header_value(encoded) ? static_cast<void>(lines.erase(lower_case(name)))
                                                     : set(name, encoded);
    }
    set("User-Agent", "ferry/" FERRY_VERSION);
    set("Content-Type", content_type_of(message));
    set("Idempotency-Key", idempotency_key_of(message));
    for (const auto& [name, value] : settings.headers) {
        set(name, value);
    }
    for (const auto& [name, path] : settings.secret_headers) {
        lines.erase(lower_case(name));
    }
    io::HttpRequest request{
        .method = settings.method,
        .url = settings.url,
        .body_bytes = message.size(),
        .proxy = settings.proxy,
        .ca_file = settings.ca,
        .cert_file = settings.cert,
        .key_file = settings.key,
        // A message must not begin to leave after its time to live.
        .connect_timeout = std::min(settings.timeout, delivery.time_to_live.value_or(settings.timeout)),
        .idle_timeout = settings.timeout,
        .max_response_bytes = max_reply_bytes};
    for (auto& [name, line] : lines) {
        request.headers.push_back(std::move(line));
    }
    return request;
}

Result<> add_secrets(io::HttpRequest& request, const config::Webhook& settings) {
    for (const auto& [name, path] : settings.secret_headers) {
        const Result<std::string> value = io::read_secret(path);
        if (!value) {
            return fail(value.error());
        }
        request.headers.push_back(header_line(name, *value));
    }
    return io::read_secret(settings.credentials)
        .and_then([&](std::string login) {
            request.credentials = std::move(login);
            return io::read_secret(settings.proxy_credentials);
        })
        .map([&](std::string login) { request.proxy_credentials = std::move(login); });
}

}  // namespace ferry::node::webhook
