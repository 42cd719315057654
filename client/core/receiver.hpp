// Consumer with credit-based flow control (prefetch). It receives the messages of one queue or subscription,
// each as a head and then a stream of its body.
//
// The node keeps a message until it is accepted. Messages that are unsettled at close() are delivered again,
// marked as redelivered if next() has returned them. If the connection is lost instead, all of them are
// marked. One thread at a time may read, and any thread may settle or close.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "client/core/connection.hpp"
#include "client/core/outgoing_message.hpp"
#include "client/core/recovering_link.hpp"
#include "common/amqp/body.hpp"
#include "common/amqp/link.hpp"
#include "common/amqp/message.hpp"

namespace ferry::client {

// Valid until the next call of next().
struct Received {
    std::uint64_t number = 0;  // for settling it
    amqp::Head head;

    // Empty if there is none.
    [[nodiscard]] std::string_view annotation(std::string_view key) const {
        return head.annotations.find(key).text().value_or("");
    }
};

class Receiver {
public:
    struct Options {
        // The node sends at most this many messages, not counting those rejected or passed over.
        std::uint64_t limit = unlimited;
        std::uint64_t prefetch = 256;  // zero: a message is asked for only while a call waits for it
        // After the connection has ended, still returns the messages that had arrived. They cannot be
        // acknowledged.
        bool read_after_end = false;
        // Do not reattach after the link is lost, because the expected reply could not come on a new link.
        bool ends_with_link = false;
        Cancel cancel;
        // The prefetch grows up to this, while the application takes as many messages in a short time.
        std::uint64_t max_prefetch = 0;
    };

    [[nodiscard]] static Result<std::unique_ptr<Receiver>> open(Connection& connection,
                                                                const amqp::Source& source, Options options,
                                                                Timeout timeout);
    Receiver(std::shared_ptr<ConnectionDriver> driver, amqp::Source source, Options options);

    // For a temporary queue: where others can send to it.
    [[nodiscard]] std::string address() const;
    // A binding to the connection of the receiver's latest link.
    [[nodiscard]] TransactionBinding binding() const;
    // Whether it has a link now.
    [[nodiscard]] bool attached() const;
    // Returns true once after a new link that does not resume where the last link ended (a browser, a
    // temporary queue or an unnamed subscription). Until this call, next() returns null.
    [[nodiscard]] bool take_restart();

    // Whether a message starts to come within `timeout`.
    [[nodiscard]] Result<bool> ready(Timeout timeout);
    // Returns the next message, and skips the unread part of the previous message. After the timeout it
    // drains the link, so even a timeout of zero gets a message that is in the queue. Returns null if the
    // node had nothing, or if the receiver is not attached(). Code::timed_out: the node did not answer the
    // drain within five seconds.
    [[nodiscard]] Result<const Received*> next(Timeout timeout);

    // The body's next bytes, which last until the next call; empty at its end. After a timeout or an
    // interruption it can be called again. Code::invalid: this body is malformed, and the next message can be
    // read.
    [[nodiscard]] Result<std::string_view> read(Timeout timeout = std::nullopt);
    // The rest of the body, or Code::too_large.
    [[nodiscard]] Result<std::string> read_all(std::size_t max_bytes);
    // Known after the first read().
    [[nodiscard]] amqp::BodyKind body_kind() const { return body_.kind(); }

    // Whether the link that delivered the message is still attached. If not, the message cannot be settled.
    [[nodiscard]] bool holds(std::uint64_t number) const;
    // These five settle a message without waiting, and return what holds() would.
    bool accept(std::uint64_t number, const std::optional<TransactionBinding>& binding = std::nullopt);
    // Requeues the message, marked as redelivered.
    bool put_back(std::uint64_t number);
    // Requeues the message with a delay, and counts no failed delivery.
    bool postpone(std::uint64_t number);
    // Leaves the message in the queue, for other receivers.
    bool pass_over(std::uint64_t number);
    // Dead-letters the message.
    bool reject(std::uint64_t number, const Error& why);
    // Whether it has settled anything on its latest link.
    [[nodiscard]] bool has_settled() const;
    // Once this succeeds, the outcomes of the settled messages are on the node's disk.
    [[nodiscard]] Result<> close(Timeout timeout);

private:
    void on_attached(amqp::Link& link);
    void grant_credit(std::uint64_t ahead);
    void follow_pace();
    [[nodiscard]] amqp::Link* readable_link() const;
    void pass_over_parts();
    [[nodiscard]] Result<bool> await_message(Lock& lock, Timeout timeout);
    [[nodiscard]] Result<bool> drain(Lock& lock);
    [[nodiscard]] amqp::Part take_part(amqp::Link& link);
    [[nodiscard]] Result<amqp::Part> next_part(Lock& lock, Timeout timeout);
    [[nodiscard]] Result<> read_head(Lock& lock);
    bool settle(std::uint64_t number, const amqp::Disposition& outcome, bool makes_room);

    std::shared_ptr<ConnectionDriver> driver_;
    amqp::Source source_;
    Options options_;

    // Guarded by the driver's lock.
    std::string address_;
    std::uint64_t links_ = 0;
    std::uint64_t generation_ = 0;
    std::uint64_t first_number_ = 0;  // of the latest link's messages
    std::uint64_t next_number_ = 0;
    std::uint64_t taken_ = 0;
    std::uint64_t paced_prefetch_ = 0;
    std::pair<Instant, std::uint64_t> pace_start_;  // with `taken_` at that time
    std::set<std::uint64_t> given_;  // unsettled messages that next() has returned on the latest link
    bool inside_message_ = false;    // the link's next part is not a message's first
    bool inside_head_ = false;
    bool restarted_ = false;
    bool settled_ = false;

    // Used only by the reading thread.
    Received received_;
    std::string head_bytes_;
    Bytes part_bytes_;
    std::string_view unread_;  // a view into head_bytes_ or part_bytes_
    bool more_parts_ = false;
    amqp::BodyReader body_;

    RecoveringLink recovering_link_;
};

}  // namespace ferry::client
