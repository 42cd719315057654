// The TLS sockets of the channels to neighbouring nodes. The broker makes every decision; this class dials,
// checks each peer's name and certificate revocation, and moves the bytes. Every failure is reported to the
// broker as a lost connection.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/weak_guard.hpp"
#include "common/io/crypto/revocation.hpp"
#include "common/io/net/tls.hpp"
#include "node/broker/api/link_api.hpp"
#include "node/links/revocation_notices.hpp"
#include "node/links/stripes.hpp"

namespace ferry::node {

// An urgent message cannot overtake bytes in the kernel's buffer, so on a slow link they are limited to
// 2 s of a dial-up line.
constexpr io::TcpOptions channel_tcp_options{
    .unsent_limit_bytes = 16 * 1024, .tunes_unsent_limit = true, .tolerates_loss = true};

class Links {
public:
    // Why a chain is revoked.
    struct Revoked {
        std::string serial;  // of the certificate that is on the list
        Reason reason;       // to follow the mention of the chain's first: "is revoked (serial number 1F)"
        std::shared_ptr<const io::RevocationList> list;
    };

    struct Vetting {
        std::function<std::optional<Revoked>(const io::CertificateChain&)> find_revoked;
        // `was_open`: the channel was closed, not refused.
        std::function<void(const std::string& peer, const Revoked&, bool was_open)> on_revoked;
        std::function<void(const io::CertificateChain&)> on_met;  // for each channel that is taken
        RevocationNotices::OnList on_list;  // from a neighbour that has refused this node as revoked
        std::function<Result<>(const io::CertificateInfo&, const std::string& holder)> pin_invitation;
        std::function<void(std::function<void()>)> when_synced;
    };

    // `tls` is read afresh for every dial.
    Links(io::Loop& loop, broker::LinkApi& connections, const io::SharedTls& tls,
          std::uint64_t descriptor_limit);

    // Call this before the first channel opens.
    void vet_with(Vetting vetting) { vetting_ = std::move(vetting); }
    // Closes the channels of revoked neighbours, and tells them why.
    void close_revoked();
    // A verified certificate takes the place of the one that a channel was opened with, if name and key are
    // the same. The neighbour has proved that it holds that key, so a new handshake would show no more.
    void recertify(const io::CertificateChain& chain);

    [[nodiscard]] bool has_channel(const std::string& peer) const { return by_peer_.contains(peer); }
    [[nodiscard]] std::set<std::string> peers() const;

    // Takes the stream of a node that has dialled in and shown its certificate, or says why not.
    [[nodiscard]] Result<> admit(std::unique_ptr<io::Stream>& stream);

    // Carries out the broker's commands, and gives each channel a turn at sending.
    void step();
    // A channel has more to send, and its socket would take it.
    [[nodiscard]] bool busy() const { return !ready_.empty(); }

private:
    struct Channel {
        std::unique_ptr<io::Attempt> dial;
        std::unique_ptr<io::Stream> stream;
        io::CertificateChain chain;  // the neighbour's, once there is a stream
        Endpoint dialled;
        std::uint64_t received_bytes = 0;
        std::uint64_t sent_bytes = 0;
        std::unique_ptr<Stripes> stripes;
        std::string stripe_protocol;  // by which the further connections name this channel
        std::vector<std::unique_ptr<io::Attempt>> stripe_dials;
        bool wants_stripes = false;
        bool writes_stripes = false;

        [[nodiscard]] bool drained() const { return writes_stripes ? stripes->drained() : stream->drained(); }
        void write(std::string_view bytes);
        [[nodiscard]] std::optional<TcpSample> tcp_sample() const;
    };

    // Checks for revocation. If the peer is revoked, this takes the stream, to send a revocation notice on
    // it.
    [[nodiscard]] Result<io::CertificateChain> vet(std::unique_ptr<io::Stream>& stream);

    void carry_out_commands();
    void dial(const broker::Command& command);
    void on_dialled(const broker::Command& command, Result<std::unique_ptr<io::Stream>> stream);
    void attach(broker::ConnectionId id, std::unique_ptr<io::Stream> stream, io::CertificateChain chain);
    void prepare_stripes(const broker::Command& command);
    [[nodiscard]] Result<> admit_stripe(std::unique_ptr<io::Stream>& stream, const std::string& protocol);
    void on_end(broker::ConnectionId id, const Error& why);
    void receive(broker::ConnectionId id, std::string_view bytes);
    std::unique_ptr<io::Stream> detach(broker::ConnectionId id);
    void send(broker::ConnectionId id);
    void close(broker::ConnectionId id, std::string_view farewell);
    void lose(broker::ConnectionId id, const Reason& why);

    io::Loop& loop_;
    broker::LinkApi& connections_;
    const io::SharedTls& tls_;
    std::uint64_t max_striped_;      // channels
    std::uint64_t early_bytes_ = 0;  // of all their stripes
    Vetting vetting_;
    RevocationNotices notices_;
    std::map<broker::ConnectionId, Channel> channels_;
    std::map<std::string, std::set<broker::ConnectionId>> by_peer_;  // those that have a stream
    std::set<broker::ConnectionId> ready_;
    WeakGuard weak_guard_;
};

}  // namespace ferry::node
