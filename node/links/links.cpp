#include "node/links/links.hpp"

#include "base/text.hpp"
#include "base/units.hpp"
#include "io/connect.hpp"

namespace ferry::node {
namespace {

constexpr Duration dial_timeout = 20s;
constexpr Duration channel_close_deadline = 2s;
// A link that takes bytes as fast as they come must still let the loop attend to the others.
constexpr std::size_t bytes_per_turn = 512 * kibibyte;

// For both ends to read.
std::string revoked_in_words(const io::CertificateInfo& certificate) {
    return fmt::format("the certificate of {} is revoked (serial number {})", quote(certificate.name),
                       certificate.serial);
}

}  // namespace

Links::Links(io::Loop& loop, broker::Connections& connections, const io::SharedTls& tls)
    : loop_(loop), connections_(connections), tls_(tls) {}

void Links::vet_with(io::IsRevoked is_revoked, OnCertificate on_met) {
    is_revoked_ = std::move(is_revoked);
    on_met_ = std::move(on_met);
}

// The handshake has asked too, but a list may have come between that and its end.
Result<io::CertificateInfo> Links::vet(const io::Stream& stream) const {
    std::optional<io::CertificateInfo> certificate = io::peer_certificate(stream);
    FERRY_ASSERT(certificate.has_value());
    if (is_revoked_(*certificate)) {
        return fail({Code::forbidden, revoked_in_words(*certificate)});
    }
    return std::move(*certificate);
}

// The broker answers each loss with a `close` command, which carries its farewell.
std::vector<io::CertificateInfo> Links::close_revoked(const io::IsRevoked& is_revoked) {
    std::vector<io::CertificateInfo> closed;
    for (const auto& [id, channel] : channels_) {
        if (channel.stream && is_revoked(channel.certificate)) {
            connections_.lost(id, revoked_in_words(channel.certificate));
            closed.push_back(channel.certificate);
        }
    }
    carry_out_commands();
    return closed;
}

void Links::recertify(const io::CertificateInfo& certificate) {
    if (const auto found = by_peer_.find(certificate.name); found != by_peer_.end()) {
        for (const broker::ConnectionId id : found->second) {
            if (io::CertificateInfo& held = channels_.at(id).certificate; held.key == certificate.key) {
                held = certificate;
            }
        }
    }
}

std::set<std::string> Links::peers() const {
    std::set<std::string> names;
    for (const auto& [peer, ids] : by_peer_) {
        names.insert(peer);
    }
    return names;
}

Result<> Links::admit(std::unique_ptr<io::Stream>& stream) {
    const std::string peer = stream->peer_name();
    if (!check_node_name(peer)) {
        return fail(Code::forbidden, "its certificate names {}, which is not a node name", quote(peer));
    }
    return vet(*stream).and_then([&](const io::CertificateInfo& certificate) {
        return connections_.accept(peer).map(
            [&](broker::ConnectionId id) { attach(id, std::move(stream), certificate); });
    });
}

void Links::step() {
    carry_out_commands();
    for (const broker::ConnectionId id : std::exchange(ready_, {})) {
        send(id);
    }
    carry_out_commands();
}

void Links::carry_out_commands() {
    while (const std::optional<broker::Command> command = connections_.poll_command()) {
        switch (command->kind) {
            case broker::Command::Kind::dial:
                dial(*command);
                break;
            case broker::Command::Kind::write:
                ready_.insert(command->connection);
                break;
            case broker::Command::Kind::close:
                close(command->connection, command->farewell);
                break;
        }
    }
}

void Links::dial(const broker::Command& command) {
    FERRY_ASSERT(tls_ != nullptr);
    channels_[command.connection].dial =
        io::connect_tcp(loop_, command.endpoint, {dial_timeout, channel_tcp_options, tls_},
                        [this, command](auto stream) { on_dialled(command, std::move(stream)); });
}

void Links::on_dialled(const broker::Command& command, Result<std::unique_ptr<io::Stream>> stream) {
    if (!stream) {
        lose(command.connection, stream.error().message);
    } else if (const std::string peer = (*stream)->peer_name(); peer != command.peer) {
        lose(command.connection,
             fmt::format("its certificate names {}, not {}", quote(peer), quote(command.peer)));
    } else if (Result<io::CertificateInfo> certificate = vet(**stream); !certificate) {
        lose(command.connection, certificate.error().message);
    } else {
        attach(command.connection, std::move(*stream), std::move(*certificate));
        connections_.dialled(command.connection);
    }
}

void Links::attach(broker::ConnectionId id, std::unique_ptr<io::Stream> stream,
                   io::CertificateInfo certificate) {
    stream->start({.on_data = [this, id](std::string_view bytes) { connections_.receive(id, bytes); },
                   .on_drained = [this, id] { ready_.insert(id); },
                   .on_end = [this, id](const Error& why) { lose(id, why.message); }});
    on_met_(certificate);
    by_peer_[certificate.name].insert(id);
    channels_[id] = {.stream = std::move(stream), .certificate = std::move(certificate)};
    ready_.insert(id);
}

// Null if it was still being dialled, or is gone.
std::unique_ptr<io::Stream> Links::detach(broker::ConnectionId id) {
    const auto channel = channels_.extract(id);
    if (!channel || !channel.mapped().stream) {
        return nullptr;
    }
    const auto peer = by_peer_.find(channel.mapped().certificate.name);
    peer->second.erase(id);
    if (peer->second.empty()) {
        by_peer_.erase(peer);
    }
    return std::move(channel.mapped().stream);
}

void Links::send(broker::ConnectionId id) {
    const auto channel = channels_.find(id);
    if (channel == channels_.end() || !channel->second.stream) {
        return;
    }
    io::Stream& stream = *channel->second.stream;
    for (std::size_t sent_bytes = 0; stream.drained();) {
        if (sent_bytes >= bytes_per_turn) {
            ready_.insert(id);
            return;
        }
        const std::string output = connections_.pull_output(id);
        if (output.empty()) {
            return;
        }
        stream.write(output);
        sent_bytes += output.size();
    }
}

void Links::close(broker::ConnectionId id, std::string_view farewell) {
    if (const std::unique_ptr<io::Stream> stream = detach(id)) {
        stream->write(farewell);
        stream->close(channel_close_deadline);
    }
}

void Links::lose(broker::ConnectionId id, const std::string& why) {
    connections_.lost(id, why);
    detach(id);
}

}  // namespace ferry::node
