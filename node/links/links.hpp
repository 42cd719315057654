// The sockets of the channels to neighbouring nodes. The broker decides everything; this dials, vouches for
// each peer's name, and moves the bytes. Whatever fails is reported to the broker as a lost connection.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "io/tls.hpp"
#include "node/broker/connections.hpp"

namespace ferry::node {

// What waits in the kernel cannot be overtaken by an urgent message: this is 2 s of a dial-up line.
constexpr io::TcpOptions channel_tcp_options{.unsent_limit_bytes = 16 * 1024};

class Links {
public:
    using OnCertificate = std::function<void(const io::CertificateInfo&)>;

    // `tls` is read afresh for every dial.
    Links(io::Loop& loop, broker::Connections& connections, const io::SharedTls& tls);

    // Each new channel's certificate is put to the first, and if the channel is taken, shown to the second.
    void vet_with(io::IsRevoked is_revoked, OnCertificate on_met);
    // Tells those neighbours why. Returns the certificates of the channels that it has closed.
    std::vector<io::CertificateInfo> close_revoked(const io::IsRevoked& is_revoked);
    // A verified certificate takes the place of the one that a channel was opened with, if name and key are
    // the same. The neighbour has proved that it holds that key, so a new handshake would show no more.
    void recertify(const io::CertificateInfo& certificate);

    [[nodiscard]] bool has_channel(const std::string& peer) const { return by_peer_.contains(peer); }
    [[nodiscard]] std::set<std::string> peers() const;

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
        io::CertificateInfo certificate;  // the neighbour's, once there is a stream
    };

    [[nodiscard]] Result<io::CertificateInfo> vet(const io::Stream& stream) const;

    void carry_out_commands();
    void dial(const broker::Command& command);
    void on_dialled(const broker::Command& command, Result<std::unique_ptr<io::Stream>> stream);
    void attach(broker::ConnectionId id, std::unique_ptr<io::Stream> stream, io::CertificateInfo certificate);
    std::unique_ptr<io::Stream> detach(broker::ConnectionId id);
    void send(broker::ConnectionId id);
    void close(broker::ConnectionId id, std::string_view farewell);
    void lose(broker::ConnectionId id, const std::string& why);

    io::Loop& loop_;
    broker::Connections& connections_;
    const io::SharedTls& tls_;
    io::IsRevoked is_revoked_;
    OnCertificate on_met_;
    std::map<broker::ConnectionId, Channel> channels_;
    std::map<std::string, std::set<broker::ConnectionId>> by_peer_;  // those that have a stream
    std::set<broker::ConnectionId> ready_;
};

}  // namespace ferry::node
