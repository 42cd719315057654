// The sockets of the channels to neighbouring nodes. The broker decides everything; this dials, vouches for
// each peer's name, and moves the bytes. Whatever fails is reported to the broker as a lost connection.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "io/tls.hpp"
#include "node/broker/connections.hpp"

namespace ferry::node {

// What waits in the kernel cannot be overtaken by an urgent message: this is 2 s of a dial-up line.
constexpr io::TcpOptions channel_tcp_options{.unsent_limit_bytes = 16 * 1024};

class Links {
public:
    Links(io::Loop& loop, broker::Connections& connections, io::SharedTls tls);

    // Takes the stream of a node that has dialled in and shown its certificate, or leaves it and says why.
    [[nodiscard]] Result<> admit(std::unique_ptr<io::Stream>& stream);

    // Carries out the broker's commands, and gives each channel a turn at sending.
    void step();
    // A channel has more to send, and its socket would take it.
    [[nodiscard]] bool busy() const { return !ready_.empty(); }

private:
    struct Channel {
        std::unique_ptr<io::Attempt> dial;
        std::unique_ptr<io::Stream> stream;
    };

    void carry_out_commands();
    void dial(const broker::Command& command);
    void on_dialled(const broker::Command& command, Result<std::unique_ptr<io::Stream>> stream);
    void attach(broker::ConnectionId id, std::unique_ptr<io::Stream> stream);
    void send(broker::ConnectionId id);
    void close(broker::ConnectionId id, std::string_view farewell);
    void lose(broker::ConnectionId id, const std::string& why);

    io::Loop& loop_;
    broker::Connections& connections_;
    io::SharedTls tls_;
    std::map<broker::ConnectionId, Channel> channels_;
    std::set<broker::ConnectionId> ready_;
};

}  // namespace ferry::node
