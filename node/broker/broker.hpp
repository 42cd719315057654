// The broker as a deterministic state machine (sans-I/O): one node's queues, streams, links and routes.
//
// The process around it, or the simulator, repeats these steps:
//   1. set_time(), then hand over what has happened: bytes, connections, applications' calls;
//   2. advance();
//   3. carry out poll_command() until it is empty, and pull output as far as the sockets take it;
//   4. sleep until there is input, a completion from the store, or next_deadline().
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/crypto.hpp"
#include "common/base/event.hpp"
#include "common/base/log.hpp"
#include "config/node_config.hpp"
#include "node/broker/api/admin_api.hpp"
#include "node/broker/api/client_api.hpp"
#include "node/broker/api/gateway_api.hpp"
#include "node/broker/api/link_api.hpp"
#include "node/broker/api/status.hpp"
#include "node/broker/api/trace_api.hpp"
#include "queue/store/store.hpp"

namespace ferry::routing {
class DatagramRpc;
}

namespace ferry::broker {

class Broker {
public:
    virtual ~Broker() = default;

    // `seed` must be fresh random bits at every start. All but the configuration must outlive the broker.
    [[nodiscard]] static Result<std::unique_ptr<Broker>> open(const config::NodeConfig& config,
                                                              store::Store& store, Crypto& crypto,
                                                              Signer& signer, Log& log, Now now,
                                                              const std::array<std::uint64_t, 4>& seed);

    virtual void set_time(Now now) = 0;
    // Takes the store's completions, and runs what is due, including the next commit.
    virtual void advance() = 0;
    // It is not in the future if any call since advance() has left work that is due now.
    [[nodiscard]] virtual std::optional<Instant> next_deadline() const = 0;

    // Set once the store has failed. Nothing is acknowledged from then on: the caller reports the error and
    // exits.
    [[nodiscard]] virtual const std::optional<Error>& failure() const = 0;

    // Sends `bye` on every channel, and saves the relay caches and trace journal. Keep stepping until
    // stopped().
    virtual void stop() = 0;
    [[nodiscard]] virtual bool stopped() const = 0;

    virtual ClientApi& client_api() = 0;
    virtual GatewayApi& gateway_api() = 0;
    virtual AdminApi& admin_api() = 0;
    virtual TraceApi& tracing() = 0;
    virtual LinkApi& connections() = 0;
    virtual routing::DatagramRpc& datagram_rpc() = 0;

    // Watchers are kept until the broker is destroyed. An event watcher runs inside the code that raised the
    // event, so it must not call the broker.
    virtual void watch_events(std::function<void(const Event&)> watcher) = 0;
    // A channel watcher runs inside advance() after a channel opens, also when an idle link reconnects.
    virtual void watch_channels(std::function<void(const std::string& peer)> watcher) = 0;

    // Fails if reconfigure() would drop a queue or subscription that holds messages, or would leave a queue
    // added at run time without a valid target.
    [[nodiscard]] virtual Result<> check_change(const config::NodeConfig& config) = 0;
    // Applies new links, routes, queues, topics, subscriptions, limits and journal settings. Call it straight
    // after a successful check_change(). A channel is closed only if its link is removed, or if a handshake
    // setting or the dialled address has changed.
    virtual void reconfigure(const config::NodeConfig& config) = 0;

    // Call it after the signer's certificate, its CAs or its revocation lists have changed.
    virtual void trust_changed() = 0;

    [[nodiscard]] virtual Status status() = 0;
    // A stopped link neither dials nor answers until it is started, also across a restart. `done` runs
    // inside advance(), once that is synced.
    virtual void set_link_stopped(const std::string& peer, bool stopped,
                                  std::function<void(Result<>)> done) = 0;
    // While transfers are stopped, links carry routing and management, but no message. The caller stores
    // this.
    virtual void set_transfers_stopped(bool stopped) = 0;
    // These two ask other nodes. `done` runs inside advance(), within five and ten seconds.
    virtual void list_routes(std::function<void(std::vector<RouteStatus>)> done) = 0;
    virtual void trace_route(const std::string& destination, std::function<void(Trace)> done) = 0;
};

}  // namespace ferry::broker
