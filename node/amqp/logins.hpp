// Checks passwords off the loop, a few at a time, and slows down a host that keeps getting them wrong.
//
// An unknown user costs the same time as a wrong password, and gets the same answer. Only the log
// tells the two apart.
//
// A password that has passed once is known again at once, by its fingerprint. That also tells a guesser at
// once that a guess is wrong, so a host has only a few such misses, even if it hangs up after each.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "amqp/sasl.hpp"
#include "base/lifeline.hpp"
#include "config/node_config.hpp"
#include "io/loop.hpp"

namespace ferry::node {

// One attempt. Dropping it gives up.
struct Login {
    amqp::Credentials credentials;
    std::string peer_address;
    std::function<void()> wake;
    std::optional<Result<config::User>> verdict;
    bool compared = false;  // with a fingerprint
};

class Logins {
public:
    using OnRefusal =
        std::function<void(const std::string& peer_address, const std::string& user, const std::string& why)>;

    Logins(io::Loop& loop, const config::NodeConfig& config, OnRefusal on_refusal);

    // An error says that a host that is slowed has too many waiting. Otherwise the verdict comes with a
    // wake().
    [[nodiscard]] Result<> submit(const std::shared_ptr<Login>& login);

    void step(Instant now);
    [[nodiscard]] std::optional<Instant> next_deadline() const { return due_; }

private:
    struct Host {
        std::deque<std::weak_ptr<Login>> waiting;
        std::size_t running = 0;
        std::size_t failures = 0;
        std::size_t misses = 0;  // passwords that differed from a fingerprint
        Instant last_start;
        Instant last_failure;
        Instant last_miss;

        void forgive(Instant now);
        [[nodiscard]] bool slowed() const;
        [[nodiscard]] Instant next_start() const;
    };

    [[nodiscard]] bool admit_if_known(Host& host, Login& login, Instant now);
    void admit_known_waiting(Instant now);
    void start_next(Instant now);
    void start(const std::string& host_name, const std::shared_ptr<Login>& login);
    [[nodiscard]] Result<config::User> judge(const std::string& user, const std::string& checked_hash,
                                             bool password_matches) const;

    io::Loop& loop_;
    const config::NodeConfig& config_;
    OnRefusal on_refusal_;
    std::map<std::string, Host> hosts_;
    std::map<std::string, std::string> fingerprints_;  // by the `password_hash` that the password passed
    std::size_t running_ = 0;
    std::optional<Instant> due_;
    Lifeline lifeline_;
};

}  // namespace ferry::node
