// Receives the messages of one queue or subscription, each as a head and then a stream of its body.
//
// A message stays the node's until it is accepted. What is unsettled at close() goes back to its place
// unmarked; if the connection is lost instead, it comes again, marked as redelivered.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "amqp/body.hpp"
#include "amqp/link.hpp"
#include "amqp/message.hpp"
#include "client/connection.hpp"

namespace ferry::client {

// It lasts until the next call of next().
struct Received {
    std::uint64_t number = 0;  // for settling it
    amqp::Head head;

    // Empty if there is none.
    [[nodiscard]] std::string_view annotation(std::string_view key) const {
        return head.annotations.find(key).text().value_or("");
    }
};

// It dies before its connection.
class Receiver {
public:
    struct Options {
        std::uint64_t limit =
            unlimited;  // the node sends no more than this many, besides those rejected or passed over
        std::uint64_t prefetch = 256;
        // Also hands out what came before the connection ended, which can no longer be acknowledged.
        bool read_after_end = false;
    };

    [[nodiscard]] static Result<std::unique_ptr<Receiver>> open(Connection& connection,
                                                                const amqp::Source& source, Options options);
    Receiver(Wire& wire, std::shared_ptr<amqp::Link> link, Options options);
    ~Receiver();
    Receiver(const Receiver&) = delete;
    Receiver& operator=(const Receiver&) = delete;

    // For a temporary queue: where others can send to it.
    [[nodiscard]] const std::string& address() const { return link_->terminus()->address; }

    // Whether a message starts to come within `timeout`.
    [[nodiscard]] Result<bool> ready(Timeout timeout);
    // The next message, passing over what is unread of the last. Null: the time ran out and, asked once
    // more, the node had nothing. So even a timeout of zero gets what is in the queue.
    // Code::timed_out: it did not answer that question within five more seconds.
    [[nodiscard]] Result<const Received*> next(Timeout timeout);

    // The body's next bytes, which last until the next call; empty at its end. It waits for as long as
    // the connection lives. Code::invalid: this body is malformed, and the next message can be read.
    [[nodiscard]] Result<std::string_view> read();
    // The rest of the body, or Code::too_large.
    [[nodiscard]] Result<std::string> read_all(std::size_t max_bytes);
    // Known after the first read().
    [[nodiscard]] amqp::BodyKind body_kind() const { return body_.kind(); }

    // Outcomes go out with the next call that waits or polls.
    void accept(std::uint64_t number);
    // Puts it back, marked as redelivered.
    void put_back(std::uint64_t number);
    // Leaves it in the queue, for other receivers.
    void pass_over(std::uint64_t number);
    // Makes it a dead letter.
    void reject(std::uint64_t number, const Error& why);
    // Once it succeeds, every outcome is on the node's disk.
    [[nodiscard]] Result<> close(Timeout timeout);

private:
    void grant_credit();
    [[nodiscard]] Result<bool> drain();
    [[nodiscard]] Result<amqp::Part> next_part();
    [[nodiscard]] Result<> read_head();

    Wire& wire_;
    std::shared_ptr<amqp::Link> link_;
    Options options_;
    std::uint64_t taken_ = 0;

    Received received_;
    std::string head_bytes_;
    std::string part_bytes_;
    std::string_view unread_;  // in one of the two
    bool more_parts_ = false;
    amqp::BodyReader body_;
};

}  // namespace ferry::client
