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

}  // namespace

Links::Links(io::Loop& loop, broker::Connections& connections, io::SharedTls tls)
    : loop_(loop), connections_(connections), tls_(std::move(tls)) {}

Result<> Links::admit(std::unique_ptr<io::Stream>& stream) {
    const std::string peer = stream->peer_name();
    if (!check_node_name(peer)) {
        return fail(Code::forbidden, "its certificate names {}, which is not a node name", quote(peer));
    }
    return connections_.accept(peer).map([&](broker::ConnectionId id) { attach(id, std::move(stream)); });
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
    } else {
        attach(command.connection, std::move(*stream));
        connections_.dialled(command.connection);
    }
}

void Links::attach(broker::ConnectionId id, std::unique_ptr<io::Stream> stream) {
    stream->start({.on_data = [this, id](std::string_view bytes) { connections_.receive(id, bytes); },
                   .on_drained = [this, id] { ready_.insert(id); },
                   .on_end = [this, id](const Error& why) { lose(id, why.message); }});
    channels_[id] = {.stream = std::move(stream)};
    ready_.insert(id);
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
    const auto channel = channels_.extract(id);
    if (channel && channel.mapped().stream) {
        channel.mapped().stream->write(farewell);
        channel.mapped().stream->close(channel_close_deadline);
    }
}

void Links::lose(broker::ConnectionId id, const std::string& why) {
    connections_.lost(id, why);
    channels_.erase(id);
}

}  // namespace ferry::node
