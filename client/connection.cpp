#include "client/connection.hpp"

#include "amqp/message.hpp"
#include "client/receiver.hpp"
#include "client/sender.hpp"
#include "client/wire.hpp"

namespace ferry::client {
namespace {

constexpr std::size_t max_reply_bytes = 256 * mebibyte;

// The reply to the request `id`. Replies to earlier requests, which timed out, are passed over.
Result<std::string> await_reply(Receiver& replies, const std::string& id, Timeout timeout) {
    for (;;) {
        const auto reply = replies.next(timeout);
        if (!reply && reply.error().code != Code::timed_out) {
            return fail(reply.error());
        }
        if (!reply || *reply == nullptr) {
            return fail(Code::timed_out, "the node did not reply within {}",
                        format_duration(timeout.value_or(Duration())));
        }
        const amqp::Head& head = (*reply)->head;
        auto body = replies.read_all(max_reply_bytes);
        if (body && head.properties.field(amqp::property::correlation_id).text() != id) {
            continue;
        }
        const auto error = head.application_properties.find(amqp::management_error_property).text();
        return body && error ? fail(amqp::to_error({std::string(*error), *body})) : body;
    }
}

}  // namespace

Result<std::unique_ptr<Connection>> Connection::open(const Target& target) {
    auto wire = std::make_unique<Wire>();
    return wire->connect(target).map([&] { return std::make_unique<Connection>(std::move(wire)); });
}

Connection::Connection(std::unique_ptr<Wire> wire) : wire_(std::move(wire)) {}

Connection::~Connection() = default;

Result<std::string> Connection::manage(std::string_view request, Timeout timeout) {
    if (!requests_) {
        const std::string address(amqp::management_address);
        auto replies = Receiver::open(*this, {.address = address}, {.read_after_end = true});
        auto requests =
            replies.and_then([&](const auto&) { return Sender::open(*this, address, {.timeout = timeout}); });
        if (!requests) {
            return fail(requests.error());
        }
        replies_ = std::move(*replies);
        requests_ = std::move(*requests);
    }
    return requests_->send_text({}, request).and_then([&](const std::string& id) {
        return requests_->flush().and_then([&] { return await_reply(*replies_, id, timeout); });
    });
}

std::string Connection::node() const {
    return wire_->node();
}

Result<> Connection::poll() {
    return wire_->poll();
}

Result<> Connection::wait_until_closed(Timeout timeout) {
    return wire_->wait(nullptr, timeout, [&] { return wire_->ended(); }).and_then([&](bool closed) {
        return closed ? Result<>()
                      : fail(Code::timed_out, "the node still holds the connection after {}",
                             format_duration(*timeout));
    });
}

Result<> Connection::close(Timeout timeout) {
    return wire_->close(timeout);
}

void Connection::watch(std::function<bool()> keep_waiting) {
    wire_->watch(std::move(keep_waiting));
}

}  // namespace ferry::client
