// Asynchronous byte stream: a connection over TCP or a Unix socket, with or without TLS.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/result.hpp"
#include "common/base/tcp_sample.hpp"

namespace ferry::io {

// Destroying a stream drops the connection and whatever is unsent, unless close() came first.
class Stream {
public:
    struct Handlers {
        // About 256 KiB at most. The view is into a shared buffer, and lasts until the handler returns.
        std::function<void(std::string_view)> on_data;
        // Optional. The socket had left bytes unsent, and has now taken them all.
        std::function<void()> on_drained;
        // The last callback, after all data: the peer has closed (Code::unavailable), or something failed.
        // The message speaks of the peer as "it": "it closed the connection".
        std::function<void(const Error&)> on_end;
    };

    virtual ~Stream() = default;

    // Nothing is read before this.
    virtual void start(Handlers handlers) = 0;
    // While paused there is no on_data, and the peer's close is noticed only if a write fails.
    virtual void pause() = 0;
    virtual void resume() = 0;

    // Writes what the socket accepts now, and buffers the rest without limit. For back pressure, write bulk
    // data only while drained(). A failure is reported by on_end; bytes written after that are dropped.
    virtual void write(std::string_view bytes) = 0;
    [[nodiscard]] virtual std::size_t unsent_bytes() const = 0;
    [[nodiscard]] bool drained() const { return unsent_bytes() == 0; }

    // Ends all callbacks. The loop sends what is unsent and waits for the peer to close too, for at most
    // `deadline`, even if the stream is destroyed meanwhile.
    virtual void close(Duration deadline) = 0;

    // "192.0.2.7:50312", or "the local socket".
    [[nodiscard]] virtual const std::string& peer_address() const = 0;
    // The name in the peer's verified certificate; empty without one.
    [[nodiscard]] virtual std::string peer_name() const = 0;
    // On the local socket: the system's account that the peer runs as. Call it once the peer has sent
    // something.
    [[nodiscard]] virtual std::string peer_account() const { return {}; }
    // The number of its file descriptor, or 0 if it has none.
    [[nodiscard]] virtual std::size_t descriptor_number() const { return 0; }
    [[nodiscard]] virtual std::optional<TcpSample> tcp_sample() const { return std::nullopt; }
};

struct TcpOptions {
    // The kernel takes no more while about this much waits to be sent (TCP_NOTSENT_LOWAT).
    std::optional<int> unsent_limit_bytes;
    // Raise that limit on a fast link, to a few milliseconds of the rate.
    bool tunes_unsent_limit = false;
    // Use BBR if the system has it. The usual algorithms take every lost packet for congestion.
    bool tolerates_loss = false;
};

// A connection attempt or handshake in progress. Destroying it cancels it, without a callback.
class Attempt {
public:
    virtual ~Attempt() = default;
};

using OnStream = std::function<void(Result<std::unique_ptr<Stream>>)>;

}  // namespace ferry::io
