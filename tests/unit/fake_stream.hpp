// A stream without a socket: the test calls its handlers, and reads what was written.
#pragma once

#include "common/io/net/stream.hpp"

namespace ferry::test {

struct Socket {
    io::Stream::Handlers handlers;
    std::string written;
    bool closed = false;
};

class FakeStream final : public io::Stream {
public:
    explicit FakeStream(Socket& socket) : socket_(socket) {}
    void start(Handlers handlers) override { socket_.handlers = std::move(handlers); }
    void pause() override {}
    void resume() override {}
    void write(std::string_view bytes) override { socket_.written += bytes; }
    [[nodiscard]] std::size_t unsent_bytes() const override { return 0; }
    void close(Duration /*deadline*/) override { socket_.closed = true; }
    [[nodiscard]] const std::string& peer_address() const override { return address_; }
    [[nodiscard]] std::string peer_name() const override { return ""; }

private:
    Socket& socket_;
    std::string address_ = "192.0.2.7:50312";
};

}  // namespace ferry::test
