// One message that a sender has taken from its queue. It is read through once before any of it is sent, so a
// body that would break the framing never reaches the wire.
#pragma once

#include <optional>
#include <string>

#include "node/delivered_body.hpp"
#include "node/mllp/header.hpp"

namespace ferry::node::mllp {

class Outbound {
public:
    // `charset` is the receiver's, or empty.
    Outbound(broker::Consumer& consumer, broker::Delivery delivery, std::string charset);

    // True once it is fit to send; false until the consumer wakes. An error says why it never will be.
    [[nodiscard]] Result<bool> check();

    [[nodiscard]] const broker::Delivery& delivery() const { return body_.delivery(); }
    [[nodiscard]] const Header& header() const { return *header_; }
    // The next bytes of its frame, or none until the consumer wakes.
    [[nodiscard]] Result<std::string> take();
    [[nodiscard]] bool all_taken() const { return all_taken_; }

private:
    [[nodiscard]] bool converts() const;
    [[nodiscard]] Result<> read_header();

    DeliveredBody body_;
    std::string charset_;
    std::uint64_t checked_bytes_ = 0;
    std::string start_;
    std::string text_;  // all of a text that is converted
    std::optional<Header> header_;
    std::uint64_t taken_bytes_ = 0;
    bool all_taken_ = false;
};

}  // namespace ferry::node::mllp
