#include "tools/connect.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "amqp/link.hpp"
#include "base/text.hpp"
#include "config/load.hpp"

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
    target.endpoint.port = target.tls ? 5671 : 5672;
    if (const std::size_t colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
        const char* end = host.data() + host.size();
        const auto read = std::from_chars(host.data() + colon + 1, end, target.endpoint.port);
        if (read.ec != std::errc() || read.ptr != end || target.endpoint.port == 0) {
            return wrong;
        }
        host = host.substr(0, colon);
    }
    if (host.starts_with('[') && host.ends_with(']')) {
        host = host.substr(1, host.size() - 2);
    }
    if (host.empty() || host.find_first_of("/ ") != std::string_view::npos || printable(host) != host) {
        return wrong;
    }
    target.endpoint.host = host;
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

}  // namespace

Result<std::unique_ptr<client::Connection>> connect(const Call& call, client::Timeout timeout) {
    if (call.url) {
        return connect_by_url(call, timeout);
    }
    if (call.user || call.ca) {
        return fail(Code::invalid, "{} goes with --url: the local socket takes no login",
                    call.user ? "--user" : "--ca");
    }
    return config::load_node_file(call.config_path).and_then([&](const config::NodeConfig& node) {
        return open_within({.socket_path = node.socket_path()}, timeout).map_error([&](const Error& error) {
            return Error{error.code,
                         error.code == Code::unavailable
                             ? fmt::format("node {} is not running; start it with `ferry run -c {}`",
                                           node.node, printable(call.config_path))
                             : fmt::format("cannot connect to node {} at {}: {}", node.node,
                                           printable(node.socket_path()), error.message)};
        });
    });
}

Result<> check_queue_address(const std::string& address) {
    if (address == amqp::management_address) {
        return fail(Code::forbidden,
                    "{} is not a queue: it is how commands such as `ferry status` reach the node", address);
    }
    return Address::parse(address).map([](const Address&) {});
}

}  // namespace ferry::tools
