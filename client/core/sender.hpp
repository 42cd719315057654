// Producer with publisher confirms. It pipelines messages to one address, and receipts follow as the node
// answers. After a reconnection, unconfirmed messages are sent again in order, and the node deduplicates
// them.
//
// Only a receipt shows that a message is safe. One thread at a time may use a sender, and any thread may
// close it.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/core/connection.hpp"
#include "client/core/pending_sends.hpp"
#include "client/core/recovering_link.hpp"

namespace ferry::client {

// The node deduplicates within a window of this many sequence numbers.
constexpr std::size_t max_window = amqp::serial_number_span;

class Sender {
public:
    struct Options {
        bool await_arrival = false;
        // Gets only the receipts that come from the node. It is called inside the sender's calls.
        std::function<void(const Receipt&)> on_receipt;
        bool tell_repeats = false;
        bool tell_unrouted = false;       // by Code::unrouted in the receipt's error
        std::function<void()> on_idle;    // called every few seconds of a wait; it may use the connection
        std::size_t window = max_window;  // the limit on messages without a final receipt
        // Buffer messages while the node gives no credit, or during a reconnection. The sender then asks for
        // sequence numbers even if it does not reconnect, so that await() can withdraw a message.
        bool buffers = false;
        bool coordinator = false;  // the link goes to the transaction coordinator, and has no address
        Cancel cancel;
    };

    // If `address` is empty, each envelope gives its own.
    [[nodiscard]] static Result<std::unique_ptr<Sender>> open(Connection& connection,
                                                              const std::string& address, Options options,
                                                              Timeout timeout);
    Sender(std::shared_ptr<ConnectionDriver> driver, std::string address, Options options);

    // Returns once the message is in the window or, for a streamed body, once all of it is written to the
    // link. After an error the message is not stored. Without an envelope, `body` is the whole encoded
    // message.
    using Sent = Result<std::shared_ptr<OutgoingMessage>>;
    [[nodiscard]] Sent send(const Envelope* envelope, Body body, Deadline& deadline,
                            std::optional<TransactionBinding> binding = std::nullopt, bool pipelined = false);
    // Returns the message's final receipt. If the wait ends first, the message is withdrawn where possible.
    [[nodiscard]] Receipt await(OutgoingMessage& outgoing, Deadline& deadline);
    // send(), then await().
    [[nodiscard]] Receipt send_and_await(const Envelope* envelope, Body body, Deadline& deadline,
                                         std::optional<TransactionBinding> binding = std::nullopt);

    // Returns the connection's generation, once the sender has a link on it.
    [[nodiscard]] Result<std::uint64_t> await_link(Deadline& deadline);
    // Reports the receipts that have arrived, without waiting.
    [[nodiscard]] Result<> poll();
    // Waits for every message's final receipt.
    [[nodiscard]] Result<> flush(Deadline& deadline);
    // Removes and returns the oldest failure of a pipelined message.
    [[nodiscard]] std::optional<Receipt> take_failure();
    // Like flush(), but it cannot be cancelled.
    void drain(Timeout timeout);
    // The node confirms the messages that it has stored, and drops those that it was still holding back.
    Result<> close(Timeout timeout);

    [[nodiscard]] bool usable() const;
    [[nodiscard]] std::string id_of(std::uint64_t number) const;

private:
    [[nodiscard]] std::shared_ptr<amqp::Link> attach(amqp::Engine& engine) const;
    [[nodiscard]] std::shared_ptr<OutgoingMessage> wrap(const Envelope* envelope, Body body);
    [[nodiscard]] bool has_room(std::size_t bytes) const;
    [[nodiscard]] Result<> wait_for(Lock& lock, Deadline& deadline, const std::function<bool()>& done);
    void read_piece(Lock& lock, const PendingSends::Want& want);
    void write();
    void withdraw(Lock& lock, OutgoingMessage& outgoing, const Error& why);
    void note(const OutgoingMessage& outgoing, const Receipt& receipt);
    void tell_receipts(Lock& lock);

    std::shared_ptr<ConnectionDriver> driver_;
    std::string address_;
    Options options_;
    std::string name_;  // the link name, which tells the node whose sequence numbers these are
    std::uint64_t begun_ = 0;
    std::vector<Receipt> untold_;
    std::deque<Receipt> failures_;
    PendingSends pending_;
    RecoveringLink recovering_link_;
};

// A string body, or a binary body if the text is not UTF-8. The text must be under 4 GiB.
[[nodiscard]] Body text_body(std::string_view text);
[[nodiscard]] Body data_body(std::string_view bytes);

}  // namespace ferry::client
