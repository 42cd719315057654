// A stored message: the bytes that an application sent, and what Ferry knows about them.
#pragma once

#include <optional>
#include <string>

#include "queue/store/body.hpp"

namespace ferry::queue {

// Times are this node's, by Context::clock().
struct Message {
    store::Body body;
    std::string origin;
    WallTime accepted;
    std::optional<WallTime> expires;
    std::string dead_reason;
    std::string dead_address;

    [[nodiscard]] bool expired(WallTime now) const { return expires && *expires <= now; }

    [[nodiscard]] std::string encode() const;
    [[nodiscard]] static std::optional<Message> decode(const Bytes& record);
};

}  // namespace ferry::queue
