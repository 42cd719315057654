#include "tools/connect.hpp"

#include <algorithm>
#include <cstdlib>

#include "amqp/link.hpp"
#include "amqp/selector/selector.hpp"
#include "base/text.hpp"
#include "base/topic.hpp"
#include "config/load.hpp"
#include "config/scalars.hpp"
#include "tools/warning.hpp"

namespace ferry::tools {
namespace {

// A command's timeout may be zero, and a login still takes a moment.
constexpr Duration shortest_connect_timeout = 5s;

Result<client::Target> parse_url(std::string_view url) {
    client::Target target{.tls = url.starts_with("amqps://")};
    if (url.find('@') != std::string_view::npos) {
        return fail(Code::invalid, "--url takes no login: give --user, and the password in FERRY_PASSWORD");
    }
    const auto wrong =
        fail(Code::invalid, "--url: {} is not amqp://HOST:PORT or amqps://HOST:PORT", quote(url));
    if (!target.tls && !url.starts_with("amqp://")) {
        return wrong;
    }
    std::string_view host = url.substr(url.find("//") + 2);
    host.remove_suffix(host.ends_with('/') ? 1 : 0);
    const bool has_port = host.find(':') != std::string_view::npos && !host.ends_with(']');
    const Result<Endpoint> endpoint = config::parse_endpoint(
        has_port ? std::string(host) : fmt::format("{}:{}", host, target.tls ? 5671 : 5672));
    if (!endpoint) {
        return wrong;
    }
    target.endpoint = *endpoint;
    return target;
}

Result<client::Target> remote_target(const Call& call) {
    auto target = parse_url(*call.url);
    if (!target) {
        return target;
    }
    const char* password = std::getenv("FERRY_PASSWORD");
    if (call.user && password == nullptr) {
        return fail(Code::invalid, "--user needs the password in the environment variable FERRY_PASSWORD");
    }
    if (call.ca && !target->tls) {
        return fail(Code::invalid, "--ca is for an amqps:// URL, and amqp:// is not encrypted");
    }
    target->user = call.user.value_or("");
    target->password = call.user ? password : "";
    target->ca = call.ca.value_or("");
    return target;
}

Result<std::unique_ptr<client::Connection>> open_within(client::Target target, client::Timeout timeout) {
    target.timeout = std::clamp(timeout.value_or(target.timeout), shortest_connect_timeout, target.timeout);
    return client::Connection::open(target);
}

Result<std::unique_ptr<client::Connection>> connect_by_url(const Call& call, client::Timeout timeout) {
    return remote_target(call).and_then([&](const client::Target& target) {
        return open_within(target, timeout).map_error([&](const Error& error) {
            const bool needs_login = error.code == Code::forbidden && !call.user;
            return Error{error.code, fmt::format("cannot connect to {}: {}{}", *call.url, error.message,
                                                 needs_login ? "; give --user and FERRY_PASSWORD" : "")};
        });
    });
}

Result<std::unique_ptr<client::Connection>> connect_by_socket(const Call& call,
                                                              const config::Whereabouts& where,
                                                              client::Timeout timeout) {
    auto connection = open_within({.socket_path = where.socket_path}, timeout);
    if (where.problems) {
        if (!connection || (where.is_guess && !where.node.empty() && (*connection)->node() != where.node)) {
            return fail(*where.problems);
        }
        warn(fmt::format("the node could not start again from {0}; see `ferry check {0}`",
                         printable(call.config_path)));
    }
    return std::move(connection).map_error([&](const Error& error) {
        return Error{error.code, error.code == Code::unavailable
                                     ? fmt::format("node {} is not running; start it with `ferry run -c {}`",
                                                   where.node, printable(call.config_path))
                                     : fmt::format("cannot connect to node {} at {}: {}", where.node,
                                                   printable(where.socket_path), error.message)};
    });
}

}  // namespace

Result<std::unique_ptr<client::Connection>> connect(const Call& call, client::Timeout timeout) {
    if (call.url) {
        return connect_by_url(call, timeout);
    }
    if (call.user || call.ca) {
        return fail(Code::invalid, "{} goes with --url: the local socket takes no login",
                    call.user ? "--user" : "--ca");
    }
    return config::locate_node(call.config_path).and_then([&](const config::Whereabouts& where) {
        return connect_by_socket(call, where, timeout);
    });
}

Result<> check_send_address(const std::string& address) {
    if (address.starts_with(topic_prefix)) {
        return check_topic_name(address.substr(topic_prefix.size()));
    }
    if (address == amqp::management_address) {
        return fail(Code::forbidden,
                    "{} is not a queue: it is how commands such as `ferry status` reach the node", address);
    }
    return Address::parse(address).map([](const Address&) {});
}

Result<> check_receive_address(const std::string& address) {
    return address.starts_with(topic_prefix) ? check_topic_pattern(address.substr(topic_prefix.size()))
                                             : check_send_address(address);
}

Result<std::string> checked_selector(const std::string& text) {
    if (!is_utf8(text)) {
        return fail(Code::invalid, "{} is not UTF-8", quote(text));
    }
    return amqp::Selector::parse(text).map([&](const amqp::Selector&) { return text; });
}

}  // namespace ferry::tools
