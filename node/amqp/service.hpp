// What serves one link of an application's connection, and what all of that connection's links share.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "amqp/link.hpp"
#include "node/amqp/rights.hpp"
#include "node/broker/application.hpp"
#include "node/refusal_log.hpp"

namespace ferry::node {

// An application that has logged in. It outlives its links' services.
struct Caller {
    broker::Applications& applications;
    Rights rights;
    RefusalLog& refusals;
    std::string peer_address;
    std::function<void()> wake;  // asks for a step of the connection

    void log_refusal(const std::string& why) const {
        refusals.note(peer_address, "refused a request from " + peer_address, why);
    }
};

class LinkService {
public:
    virtual ~LinkService() = default;

    // Does whatever can be done now. False: it has closed its link, and can be destroyed.
    [[nodiscard]] virtual bool step(Now now) = 0;
    [[nodiscard]] virtual std::optional<Instant> next_deadline() const { return std::nullopt; }
    // The connection is gone. Destruction follows.
    virtual void abandon() {}
};

}  // namespace ferry::node
