// Retransmission buffer: a sender's messages that have no final receipt yet, in order. It writes them to the
// link and reads the node's answers. After a link is lost, it sends them again on the next link, provided
// that the node can deduplicate them by sequence number or by key. The caller must hold the driver's lock.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "client/core/connection_driver.hpp"
#include "client/core/outgoing_message.hpp"

namespace ferry::client {

class PendingSends {
public:
    // A request to read the next piece of a body that is not in memory.
    struct Want {
        std::shared_ptr<OutgoingMessage> outgoing;
        std::uint64_t offset = 0;
        std::uint64_t attempt = 0;
    };

    PendingSends(const ConnectionDriver& driver, bool awaits_arrival,
                 std::function<void(const OutgoingMessage&, const Receipt&)> on_receipt)
        : driver_(driver), awaits_arrival_(awaits_arrival), on_receipt_(std::move(on_receipt)) {}

    void add(std::shared_ptr<OutgoingMessage> outgoing);
    // The number of messages from the oldest without a final receipt to the newest.
    [[nodiscard]] std::size_t span() const { return messages_.size(); }
    [[nodiscard]] std::size_t bytes() const { return bytes_; }
    [[nodiscard]] bool all_written() const { return !writing_ && next_ == messages_.size(); }
    // A counter that rises with each byte written and each answer received.
    [[nodiscard]] std::uint64_t progress() const { return progress_; }

    void on_attached(const amqp::Link& link);
    void take_answers(amqp::Link& link);
    // Returns whether anything was written.
    bool write(amqp::Link& link);
    void on_lost(bool answered, const Error& why);
    // Gives every message its final receipt, because no more answers will come.
    void give_up(const Error& why);

    [[nodiscard]] std::optional<Want> want() const;
    void feed(const Want& want, std::string piece);
    // Aborts the half-written message, if any. It starts from its beginning on the next link.
    void abort(amqp::Link& link);
    // Gives the message its final receipt, based on what is known so far. `link` may be null.
    void drop(OutgoingMessage& outgoing, amqp::Link* link, const Error& why);
    void forget_concluded();

private:
    // The message that is being written to the link.
    struct Writing {
        std::shared_ptr<OutgoingMessage> outgoing;
        amqp::TransferId transfer = 0;
        std::deque<std::string> pieces;  // the body's bytes that follow the message's `start`
        std::size_t offset = 0;          // in the start, and then in the first piece
        bool past_start = false;
        std::uint64_t fed_bytes = 0;
    };

    [[nodiscard]] bool begin_next(amqp::Link& link);
    [[nodiscard]] bool write_more(amqp::Link& link);
    [[nodiscard]] std::optional<Error> reason_not_to_send(const OutgoingMessage& outgoing) const;
    [[nodiscard]] bool can_repeat(const OutgoingMessage& outgoing) const;
    void take_answer(OutgoingMessage& outgoing, const amqp::Disposition& said);
    void conclude(OutgoingMessage& outgoing, Receipt receipt);

    const ConnectionDriver& driver_;
    bool awaits_arrival_;
    std::function<void(const OutgoingMessage&, const Receipt&)> on_receipt_;

    std::deque<std::shared_ptr<OutgoingMessage>> messages_;
    std::size_t next_ = 0;  // index of the first message not yet begun on this link
    std::size_t bytes_ = 0;
    SequenceMap<amqp::TransferId, std::shared_ptr<OutgoingMessage>> begun_;
    std::optional<Writing> writing_;
    bool link_has_serials_ = false;
    bool link_tells_repeats_ = false;
    std::uint64_t last_serial_ = 0;
    std::uint64_t attempts_ = 0;
    std::uint64_t progress_ = 0;
};

}  // namespace ferry::client
