// One MLLP port: who may connect, how many, and the events about them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "config/mllp.hpp"
#include "io/listener.hpp"
#include "node/gateway.hpp"
#include "node/mllp/status.hpp"
#include "node/roster.hpp"

namespace ferry::node::mllp {

class Inbound;

class Listener {
public:
    // Its connections join the roster, and die before it.
    Listener(const Surroundings& around, config::MllpListener settings, Roster& roster);

    [[nodiscard]] Result<> listen();
    void stop() { port_.reset(); }
    // For the same port. Its connections stay, but for those that are no longer allowed.
    void change(const config::MllpListener& settings);
    [[nodiscard]] bool has_connections() const;
    [[nodiscard]] MllpStatus status() const;

    // For its connections.
    [[nodiscard]] const Surroundings& around() const { return around_; }
    [[nodiscard]] const config::MllpListener& settings() const { return settings_; }
    [[nodiscard]] bool stopping() const { return !port_; }
    void note_message(const std::string& peer, const Result<>& outcome);
    void note_cut(const std::string& peer, const std::string& why);

private:
    struct Throttle {
        Instant next;
        std::uint64_t unreported = 0;
    };

    void accept(std::unique_ptr<io::Stream> stream);
    [[nodiscard]] bool allows(const std::string& peer) const;
    [[nodiscard]] bool make_room();
    void report(const std::string& event, std::string_view what, const std::string& peer,
                const std::string& why);

    Surroundings around_;
    config::MllpListener settings_;
    Roster& roster_;
    std::unique_ptr<io::Listener> port_;
    std::vector<std::weak_ptr<Inbound>> connections_;
    std::uint64_t messages_ = 0;
    std::uint64_t refused_ = 0;
    std::map<std::string, Throttle> throttles_;  // by event
};

}  // namespace ferry::node::mllp
