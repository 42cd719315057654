// What the client's classes share: a socket and an engine, driven by a loop that runs only inside calls.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "amqp/engine.hpp"
#include "client/connection.hpp"
#include "io/loop.hpp"
#include "io/stream.hpp"

namespace ferry::client {

class Wire {
public:
    [[nodiscard]] Result<> connect(const Target& target);

    // Moves bytes until `done`, which may use links, says so. False: the time ran out. It is an error
    // if the link, when one is given, or the connection ends first.
    [[nodiscard]] Result<bool> wait(const amqp::Link* link, Timeout timeout,
                                    const std::function<bool()>& done);
    [[nodiscard]] Result<> poll();

    [[nodiscard]] Result<std::shared_ptr<amqp::Link>> attach_sender(
        const std::string& address, const std::vector<std::string>& capabilities);
    [[nodiscard]] Result<std::shared_ptr<amqp::Link>> attach_receiver(const amqp::Source& source);
    // Both return once the node has answered, and cannot be interrupted.
    [[nodiscard]] Result<> detach(amqp::Link& link, Timeout timeout);
    [[nodiscard]] Result<> close(Timeout timeout);
    [[nodiscard]] bool ended() const { return stream_end_ || engine_->ending(); }

    [[nodiscard]] std::string node() const { return engine_->peer_container_id(); }

    void watch(std::function<bool()> keep_waiting) { keep_waiting_ = std::move(keep_waiting); }

private:
    [[nodiscard]] Result<> dial(const Target& target);
    [[nodiscard]] Result<> log_in(const Target& target);
    [[nodiscard]] Result<std::shared_ptr<amqp::Link>> await_attach(std::shared_ptr<amqp::Link> link);
    bool exchange(const std::function<bool()>& done);
    [[nodiscard]] Result<> await_answer(const std::optional<amqp::Ending>& answer, Timeout timeout);
    [[nodiscard]] Result<> health(const amqp::Link* link) const;

    io::Loop loop_;
    io::Timer timer_{loop_, [] {}};
    std::unique_ptr<io::Stream> stream_;
    std::string input_;
    std::optional<Error> stream_end_;
    std::optional<amqp::Engine> engine_;
    Duration open_timeout_{};
    std::function<bool()> keep_waiting_;
};

}  // namespace ferry::client
