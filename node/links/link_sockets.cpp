#include "node/links/link_sockets.hpp"

#include <algorithm>
#include <utility>

#include "channel/wire/frames.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/io/net/connect.hpp"

namespace ferry::node {
namespace {

const ReasonCode<2> peer_certificate_revoked{"peer-certificate-revoked", "the certificate of {peer} {state}",
                                             "{peer} 的证书{state}"};
const ReasonCode<1> certificate_names_no_node{"certificate-names-no-node",
                                              "its certificate names {name}, which is not a node name",
                                              "其证书上的名称 {name} 不是合法的节点名称"};
const ReasonCode<2> certificate_names_other{"certificate-names-other",
                                            "its certificate names {name}, not {expected}",
                                            "其证书上的名称是 {name}，而不是 {expected}"};
const ReasonCode<2> dialled_other_node{
    "dialled-other-node", "it dialled this node as {expected}, but the certificate here names {name}",
    "对端把本节点当作 {expected} 来连接，但本节点证书上的名称是 {name}"};
const ReasonCode<0> refused_us_as_revoked{"refused-us-as-revoked", "it refused our certificate as revoked",
                                          "对端拒绝了本节点的证书：证书已被吊销"};
const ReasonCode<0> stripe_not_expected{"stripe-not-expected",
                                        "it named an application protocol that no channel expects",
                                        "对端指定的应用层协议不属于任何通道"};

constexpr std::uint64_t max_striped_channels = 64;
constexpr Duration dial_timeout = 20s;
constexpr Duration channel_close_deadline = 2s;
// Fairness: a fast link must not keep the loop from serving the other links.
constexpr std::size_t bytes_per_turn = 512 * kibibyte;

// The text names the node, because operators at both ends read it.
Reason revoked_in_words(const io::CertificateChain& chain, const Links::Revoked& revoked) {
    return peer_certificate_revoked(quote(chain.front().name), revoked.reason);
}

bool has_same_key(const io::Stream& stream, const io::CertificateChain& chain) {
    return io::peer_chain(stream).front().key == chain.front().key;
}

// Only for a peer that has shown a certificate of the network's CA: the TLS handshake ends for anyone else.
void tell_refusal(io::Stream& stream, const Reason& why) {
    std::string bye;
    channel::encode_frame(channel::Bye{.why = why}, bye);
    stream.write(bye);
}

}  // namespace

Links::Links(io::Loop& loop, broker::LinkApi& connections, const io::SharedTls& tls,
             std::uint64_t descriptor_limit)
    : loop_(loop),
      connections_(connections),
      tls_(tls),
      // Stripes take at most half of the descriptors that are kept for links.
      max_striped_(std::min(max_striped_channels, descriptor_limit / 16 / Stripes::max_connections)),
      notices_(loop, [this](const std::string& peer, std::string list) {
          vetting_.on_list(peer, std::move(list));
      }) {}

// Every channel passes here before a byte of it is read or written.
Result<io::CertificateChain> Links::vet(std::unique_ptr<io::Stream>& stream) {
    io::CertificateChain chain = io::peer_chain(*stream);
    FERRY_ASSERT(!chain.empty());
    if (const std::optional<Revoked> revoked = vetting_.find_revoked(chain)) {
        notices_.send(std::move(stream), revoked->list->pem);
        vetting_.on_revoked(chain.front().name, *revoked, false);
        return fail(Code::forbidden, revoked_in_words(chain, *revoked));
    }
    if (chain.front().is_invitation) {
        return vetting_.pin_invitation(chain.front(), io::last_peer_key(*stream)).map([&] { return chain; });
    }
    return chain;
}

// The broker answers each loss with a `close` command, which carries the last bytes to send.
void Links::close_revoked() {
    for (const auto& [id, channel] : channels_) {
        if (const auto revoked = channel.stream ? vetting_.find_revoked(channel.chain) : std::nullopt) {
            connections_.lost(id, revoked_in_words(channel.chain, *revoked));
            vetting_.on_revoked(channel.chain.front().name, *revoked, true);
        }
    }
    carry_out_commands();
}

void Links::recertify(const io::CertificateChain& chain) {
    if (const auto found = by_peer_.find(chain.front().name); found != by_peer_.end()) {
        for (const broker::ConnectionId id : found->second) {
            if (io::CertificateChain& held = channels_.at(id).chain; held.front().key == chain.front().key) {
                held = chain;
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
    if (const std::string protocol = io::application_protocol(*stream); !protocol.empty()) {
        return admit_stripe(stream, protocol);
    }
    const std::string peer = stream->peer_name();
    const Result<> named =
        check_node_name(peer) ? Result<>() : fail(Code::forbidden, certificate_names_no_node(quote(peer)));
    Result<> admitted =
        named.and_then([&] { return vet(stream); }).and_then([&](const io::CertificateChain& chain) {
            return connections_.accept(peer).map(
                [&](broker::ConnectionId id) { attach(id, std::move(stream), chain); });
        });
    if (!admitted && stream) {
        tell_refusal(*stream, admitted.error().reason());
    }
    return admitted;
}

// The channel's own certificate is checked for revocation as long as it is open, so the key must be the same.
Result<> Links::admit_stripe(std::unique_ptr<io::Stream>& stream, const std::string& protocol) {
    if (const auto ids = by_peer_.find(stream->peer_name()); ids != by_peer_.end()) {
        for (const broker::ConnectionId id : ids->second) {
            if (Channel& channel = channels_.at(id);
                channel.stripe_protocol == protocol && channel.dialled.host.empty() &&
                channel.stripes->size() < Stripes::max_connections && has_same_key(*stream, channel.chain)) {
                channel.stripes->add(std::move(stream), false);
                return {};
            }
        }
    }
    return fail(Code::forbidden, stripe_not_expected());
}

// The channel uses the stripes that it has. While loss holds it back, the broker asks again for the rest.
void Links::prepare_stripes(const broker::Command& command) {
    const broker::ConnectionId id = command.connection;
    const auto found = channels_.find(id);
    if (found == channels_.end() || !found->second.stream) {
        return;
    }
    Channel& channel = found->second;
    if (!channel.stripes) {
        const auto striped =
            std::ranges::count_if(channels_, [](const auto& one) { return one.second.stripes != nullptr; });
        if (std::cmp_greater_equal(striped, max_striped_)) {
            return;
        }
        channel.stripe_protocol = fmt::format("ferry-stripe/{:x}", command.token);
        channel.stripes = std::make_unique<Stripes>(
            loop_, channel.received_bytes, early_bytes_,
            io::Stream::Handlers{
                .on_data = [this, id](std::string_view bytes) { connections_.receive(id, bytes); },
                .on_drained = [this, id] { ready_.insert(id); },
                .on_end = [this, id](const Error& why) { lose(id, why.reason()); }});
    }
    if (command.kind == broker::Command::Kind::accept_stripes) {
        connections_.stripes_expected(id, command.token);
        return;
    }
    channel.stripe_dials.clear();
    while (channel.stripes->size() + channel.stripe_dials.size() < Stripes::max_connections) {
        channel.stripe_dials.push_back(io::connect_tcp(
            loop_, channel.dialled, {dial_timeout, channel_tcp_options, tls_, channel.stripe_protocol},
            [&channel](Result<std::unique_ptr<io::Stream>> stream) {
                if (stream && has_same_key(**stream, channel.chain)) {
                    channel.stripes->add(std::move(*stream), true);
                }
            }));
    }
}

// The first connection's last bytes may still be on their way. The stripes' offsets keep the order.
void Links::Channel::write(std::string_view bytes) {
    writes_stripes = writes_stripes || (wants_stripes && stripes && stripes->can_write());
    writes_stripes ? stripes->write(sent_bytes, bytes) : stream->write(bytes);
    sent_bytes += bytes.size();
}

std::optional<TcpSample> Links::Channel::tcp_sample() const {
    return writes_stripes ? stripes->tcp_sample() : stream->tcp_sample();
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
            case broker::Command::Kind::dial_stripes:
            case broker::Command::Kind::accept_stripes:
                prepare_stripes(*command);
                break;
            case broker::Command::Kind::use_stripes:
                if (const auto channel = channels_.find(command->connection); channel != channels_.end()) {
                    channel->second.wants_stripes = true;
                }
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
        lose(command.connection, stream.error().reason());
    } else if (const std::string peer = (*stream)->peer_name(); peer != command.peer) {
        tell_refusal(**stream, dialled_other_node(quote(command.peer), quote(peer)));
        (*stream)->close(channel_close_deadline);
        lose(command.connection, certificate_names_other(quote(peer), quote(command.peer)));
    } else if (Result<io::CertificateChain> chain = vet(*stream); !chain) {
        lose(command.connection, chain.error().reason());
    } else {
        attach(command.connection, std::move(*stream), std::move(*chain));
        channels_.at(command.connection).dialled = command.endpoint;
        connections_.dialled(command.connection);
    }
}

void Links::attach(broker::ConnectionId id, std::unique_ptr<io::Stream> stream, io::CertificateChain chain) {
    stream->start({.on_data = [this, id](std::string_view bytes) { receive(id, bytes); },
                   .on_drained = [this, id] { ready_.insert(id); },
                   .on_end = [this, id](const Error& why) { on_end(id, why); }});
    // Nothing is read until the invitation's pin is synced, or a crash would let it be used again.
    if (chain.front().is_invitation) {
        stream->pause();
        vetting_.when_synced(weak_guard_.guard([this, id] {
            if (const auto channel = channels_.find(id); channel != channels_.end()) {
                channel->second.stream->resume();
            }
        }));
    }
    connections_.set_probe(id, [this, id] {
        const auto channel = channels_.find(id);
        return channel != channels_.end() && channel->second.stream ? channel->second.tcp_sample()
                                                                    : std::nullopt;
    });
    vetting_.on_met(chain);
    by_peer_[chain.front().name].insert(id);
    channels_[id] = {.stream = std::move(stream), .chain = std::move(chain)};
    ready_.insert(id);
}

void Links::on_end(broker::ConnectionId id, const Error& why) {
    if (const auto channel = channels_.find(id); channel != channels_.end() && channel->second.stripes) {
        channel->second.stripes->on_first_end(why);
    } else if (!notices_.finish(id)) {
        lose(id, why.reason());
    }
}

void Links::receive(broker::ConnectionId id, std::string_view bytes) {
    const auto channel = channels_.find(id);
    if (channel == channels_.end()) {
        notices_.receive(id, bytes);
    } else if (channel->second.stripes) {
        channel->second.stripes->on_first_data(bytes);
    } else if (channel->second.received_bytes == 0 && RevocationNotices::is_opened_by(bytes)) {
        connections_.lost(id, refused_us_as_revoked());
        notices_.adopt(id, detach(id));
        notices_.receive(id, bytes);
    } else {
        channel->second.received_bytes += bytes.size();
        connections_.receive(id, bytes);
    }
}

// Null if it was still being dialled, or is gone.
std::unique_ptr<io::Stream> Links::detach(broker::ConnectionId id) {
    const auto channel = channels_.extract(id);
    if (!channel || !channel.mapped().stream) {
        return nullptr;
    }
    const auto peer = by_peer_.find(channel.mapped().chain.front().name);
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
    for (std::size_t sent_bytes = 0; channel->second.drained();) {
        if (sent_bytes >= bytes_per_turn) {
            ready_.insert(id);
            return;
        }
        const std::string output = connections_.pull_output(id);
        if (output.empty()) {
            return;
        }
        channel->second.write(output);
        sent_bytes += output.size();
    }
}

void Links::close(broker::ConnectionId id, std::string_view farewell) {
    if (const auto channel = channels_.find(id); channel != channels_.end() && channel->second.stream) {
        channel->second.write(farewell);
        if (channel->second.stripes) {
            channel->second.stripes->close(channel_close_deadline);
        }
    }
    if (const std::unique_ptr<io::Stream> stream = detach(id)) {
        stream->close(channel_close_deadline);
    }
}

void Links::lose(broker::ConnectionId id, const Reason& why) {
    connections_.lost(id, why);
    detach(id);
}

}  // namespace ferry::node
