// The I/O thread of a connection, and the AMQP engine that its senders and receivers share under one lock.
// The thread moves the bytes, sends heartbeats, and reconnects with exponential backoff and jitter.
//
// Callers change the engine under the lock and wake the thread. Only that thread touches the socket, so the
// SIGPIPE of a broken socket goes to a thread that blocks the signal.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "client/core/transport.hpp"
#include "common/amqp/engine.hpp"

namespace ferry::client {

class RecoveringLink;

using Lock = std::unique_lock<std::mutex>;

class ConnectionDriver {
public:
    explicit ConnectionDriver(Target target);
    ~ConnectionDriver() { stop(); }

    // Returns once the first connection is open, or has failed.
    [[nodiscard]] Result<> start();
    // Drops the connection, and ends the thread.
    void stop();

    [[nodiscard]] Lock lock() { return Lock(mutex_); }
    [[nodiscard]] const Target& target() const { return target_; }
    // The node's name, which is the same after every reconnection.
    [[nodiscard]] const std::string& node() const { return node_; }

    // The caller must hold the lock for all functions below.

    // Wakes the I/O thread, which then sends the engine's output.
    void wake();
    // The same, for output that nobody waits for. In a burst it is left for the thread's next timer, or until
    // the calls make up a quarter of `window`, the number of messages that the caller may have under way.
    void wake_soon(std::uint64_t window);
    void notify() { changed_.notify_all(); }
    // Waits until `done` returns true. Returns false on a timeout, and an error if the connection ends for
    // good.
    [[nodiscard]] Result<bool> wait(Lock& lock, const Cancel& cancel, Timeout timeout,
                                    const std::function<bool()>& done);
    // Like wait(), but it cannot be cancelled.
    [[nodiscard]] Result<bool> wait_uninterruptibly(Lock& lock, Timeout timeout,
                                                    const std::function<bool()>& done);
    [[nodiscard]] bool cancelled(const Cancel& cancel) const;
    void watch(std::function<bool()> keep_waiting) { keep_waiting_ = std::move(keep_waiting); }
    // Waits until the I/O thread has written as much as the socket takes.
    [[nodiscard]] Result<> flush(Lock& lock);
    [[nodiscard]] Result<> close(Lock& lock, Timeout timeout);

    [[nodiscard]] bool connected() const { return connected_; }
    [[nodiscard]] bool reconnects() const { return target_.reconnect_within != Duration(); }
    // Counts the connections that have been open, from 1.
    [[nodiscard]] std::uint64_t generation() const { return generation_; }
    // Why there is no connection.
    [[nodiscard]] const Error& trouble() const { return trouble_; }
    [[nodiscard]] bool ended() const { return ended_; }
    // The node's deduplication window: for how long it is sure to recognize a duplicate.
    [[nodiscard]] Duration key_lifetime() const { return key_lifetime_; }
    // Valid only while connected().
    [[nodiscard]] amqp::Engine& engine() { return *engine_; }

    [[nodiscard]] Result<> add(RecoveringLink& link);
    void remove(RecoveringLink& link);

private:
    struct ThreadState;

    void run();
    [[nodiscard]] Instant turn(ThreadState& state);
    [[nodiscard]] Instant follow_burst();
    void dial(ThreadState& state, Instant now);
    void take_input(ThreadState& state, Instant now);
    [[nodiscard]] Result<> take_open();
    void lose(ThreadState& state, Instant now, Error why);
    void end(Error why);
    [[nodiscard]] Instant step_links(Instant now);

    const Target target_;
    std::string node_;
    std::mutex stopping_mutex_;
    std::thread thread_;

    std::mutex mutex_;
    std::condition_variable changed_;
    io::Loop* loop_ = nullptr;            // while the thread runs
    std::optional<amqp::Engine> engine_;  // outlives the socket, so that received data can still be read
    std::vector<RecoveringLink*> links_;
    std::function<bool()> keep_waiting_;
    std::uint64_t generation_ = 0;
    std::uint64_t turns_ = 0;
    std::uint64_t calls_since_turn_ = 0;  // of wake_soon()
    std::optional<Instant> burst_end_;
    Duration key_lifetime_{};
    Error trouble_;
    bool connected_ = false;
    bool closing_ = false;
    bool ended_ = false;
};

}  // namespace ferry::client
