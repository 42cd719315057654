// Sends a probe along the route that a stream would take. Each node on the way answers it.
#pragma once

#include <deque>
#include <memory>

#include "base/context.hpp"
#include "routing/neighbour.hpp"
#include "routing/route.hpp"

namespace ferry::routing {

struct TraceResult {
    std::vector<std::pair<std::string, Duration>> hops;  // each with its round trip
    std::string problem;                                 // empty: the destination answered
};

class Tracer {
public:
    using FindRoute =
        std::function<std::optional<Route>(const std::string& destination, const std::string& origin)>;

    // `dial` wakes an idle link, and says whether this node can.
    Tracer(Context& context, const Neighbours& neighbours, FindRoute find_route, Announce announce,
           std::function<bool(const std::string& peer)> dial);

    void trace(const std::string& destination, std::function<void(TraceResult)> done);
    // Sends on the probes that waited for a link or a route.
    void routes_changed();
    void disconnected(const std::string& peer) { outboxes_.erase(peer); }
    void receive(const std::string& peer, Probe probe);
    void receive(const std::string& peer, ProbeReply reply);
    [[nodiscard]] std::optional<Message> pull(const std::string& peer);

private:
    struct Running {
        std::string destination;
        Instant started;
        std::function<void(TraceResult)> done;
        TraceResult result;
        std::unique_ptr<Timer> ending;
    };

    // The probe's path ends with this node.
    void forward(Probe probe, Instant arrived);
    void send_back(ProbeReply reply);
    void post(const std::string& peer, Message message);
    void finish(std::uint64_t id);

    Context& context_;
    const Neighbours& neighbours_;
    FindRoute find_route_;
    Announce announce_;
    std::function<bool(const std::string&)> dial_;
    std::map<std::uint64_t, Running> running_;
    std::vector<std::pair<Probe, Instant>> waiting_;
    std::map<std::string, std::deque<Message>> outboxes_;
};

}  // namespace ferry::routing
