// An application's connection to a node. Calls block, and one thread at a time may make them.
//
// Once the connection is lost every call fails with the same error. Nothing reconnects by itself.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/names.hpp"
#include "base/result.hpp"
#include "base/time.hpp"

namespace ferry::client {

// The longest wait. None: for as long as it takes.
using Timeout = std::optional<Duration>;

struct Target {
    std::string socket_path;  // a node's local socket; if empty, `endpoint` is dialled
    Endpoint endpoint;
    bool tls = false;
    std::string ca;  // the file of the CA that signed the node's certificate
    std::string user;
    std::string password;
    Duration timeout = 30s;  // for connecting and logging in, and for opening a sender or a receiver
};

class Receiver;
class Sender;
class Wire;

class Connection {
public:
    // Code::unavailable: nothing answers there. Code::forbidden: the login was refused.
    [[nodiscard]] static Result<std::unique_ptr<Connection>> open(const Target& target);
    explicit Connection(std::unique_ptr<Wire> wire);
    // Without close(), the node takes the connection for lost.
    ~Connection();

    // The name of the node at the other end.
    [[nodiscard]] std::string node() const;

    // Sends a JSON request to the node's management and returns its JSON reply.
    [[nodiscard]] Result<std::string> manage(std::string_view request, Timeout timeout);

    // Sends what waits to be sent, takes in what has come, and answers heartbeats, without waiting for
    // more. An application that is busy elsewhere calls it every few seconds.
    [[nodiscard]] Result<> poll();
    // Returns when the node has closed the connection, as it does when it stops.
    [[nodiscard]] Result<> wait_until_closed(Timeout timeout);
    // Once it succeeds, every acknowledgement given on this connection is on the node's disk.
    Result<> close(Timeout timeout = 60s);

    // `keep_waiting` is asked ten times a second while a call blocks, and fails the call by saying no.
    // Closing is not interrupted.
    void watch(std::function<bool()> keep_waiting);

private:
    friend class Sender;
    friend class Receiver;

    std::unique_ptr<Wire> wire_;
    // For management, from its first use.
    std::unique_ptr<Receiver> replies_;
    std::unique_ptr<Sender> requests_;
};

}  // namespace ferry::client
