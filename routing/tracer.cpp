#include "routing/tracer.hpp"

#include <algorithm>

#include "base/codec.hpp"

namespace ferry::routing {
namespace {

constexpr Duration trace_timeout = 10s;
constexpr std::size_t most_queued_probes = 64;  // more are dropped, and their traces time out

}  // namespace

Tracer::Tracer(Context& context, const Neighbours& neighbours, FindRoute find_route, Announce announce,
               std::function<bool(const std::string&)> dial)
    : context_(context),
      neighbours_(neighbours),
      find_route_(std::move(find_route)),
      announce_(std::move(announce)),
      dial_(std::move(dial)) {}

void Tracer::trace(const std::string& destination, std::function<void(TraceResult)> done) {
    const std::uint64_t id = context_.random.below(Decoder::largest_number);
    Running& running = running_[id] = {destination, context_.now.instant, std::move(done)};
    running.ending = std::make_unique<Timer>(context_, [this, id] { finish(id); });
    if (destination == context_.node) {
        running.ending->soon();
        return;
    }
    running.result.problem = fmt::format("no answer within {}", format_duration(trace_timeout));
    running.ending->after(trace_timeout);
    forward({id, destination, {context_.node}}, context_.now.instant);
}

void Tracer::finish(std::uint64_t id) {
    auto running = running_.extract(id);
    running.mapped().done(std::move(running.mapped().result));
}

void Tracer::forward(Probe probe, Instant arrived) {
    const auto stop = [&](std::string problem) { send_back({probe.id, probe.path, std::move(problem)}); };
    const auto route = find_route_(probe.destination, probe.path.front());
    if (!route) {
        stop(fmt::format("{} knows no route to {}", context_.node, probe.destination));
        return;
    }
    const std::string& hop = route->next_hop;
    const Neighbour& neighbour = neighbours_.at(hop);
    if (probe.path.size() >= most_hops ||
        std::find(probe.path.begin(), probe.path.end(), hop) != probe.path.end()) {
        stop(fmt::format("the route loops: {} leads back to {}", context_.node, hop));
    } else if (neighbour.connected && !route->is_guess()) {
        post(hop, std::move(probe));
    } else if (neighbour.health >= Health::down) {
        stop(fmt::format("the link from {} to {} is down", context_.node, hop));
    } else if (!neighbour.connected && !dial_(hop)) {
        stop(fmt::format("the link from {} to {} is idle until {} next dials in", context_.node, hop, hop));
    } else if (waiting_.size() < most_queued_probes) {
        waiting_.emplace_back(std::move(probe), arrived);
    }
}

void Tracer::routes_changed() {
    for (auto& [probe, arrived] : std::exchange(waiting_, {})) {
        if (context_.now.instant - arrived < trace_timeout) {
            forward(std::move(probe), arrived);
        }
    }
}

void Tracer::receive(const std::string& peer, Probe probe) {
    if (probe.path.back() != peer || std::count(probe.path.begin(), probe.path.end(), context_.node) > 0) {
        return;
    }
    const bool trusted = probe.path.size() == 1 || neighbours_.at(peer).settings.relay;
    probe.path.push_back(context_.node);
    send_back({probe.id, probe.path,
               trusted ? "" : fmt::format("{} does not trust {} as a relay", context_.node, peer)});
    if (trusted && probe.destination != context_.node) {
        forward(std::move(probe), context_.now.instant);
    }
}

void Tracer::receive(const std::string& peer, ProbeReply reply) {
    const auto self = std::find(reply.path.begin(), reply.path.end() - 1, context_.node);
    if (self != reply.path.end() - 1 && *(self + 1) == peer &&
        (reply.path.back() == peer || neighbours_.at(peer).settings.relay)) {
        send_back(std::move(reply));
    }
}

void Tracer::send_back(ProbeReply reply) {
    const auto self = std::find(reply.path.begin(), reply.path.end(), context_.node);
    if (self != reply.path.begin()) {
        const std::string previous = *(self - 1);
        post(previous, std::move(reply));
        return;
    }
    const auto found = running_.find(reply.id);
    if (found == running_.end()) {
        return;
    }
    Running& running = found->second;
    if (reply.path.size() == running.result.hops.size() + 2) {
        running.result.hops.emplace_back(reply.path.back(), context_.now.instant - running.started);
    }
    if (!reply.problem.empty() || reply.path.back() == running.destination) {
        running.result.problem = std::move(reply.problem);
        running.ending->soon();
    }
}

void Tracer::post(const std::string& peer, Message message) {
    const auto neighbour = neighbours_.find(peer);
    if (neighbour != neighbours_.end() && neighbour->second.connected &&
        outboxes_[peer].size() < most_queued_probes) {
        outboxes_[peer].push_back(std::move(message));
        announce_(peer);
    }
}

std::optional<Message> Tracer::pull(const std::string& peer) {
    const auto outbox = outboxes_.find(peer);
    if (outbox == outboxes_.end()) {
        return std::nullopt;
    }
    Message message = std::move(outbox->second.front());
    outbox->second.pop_front();
    if (outbox->second.empty()) {
        outboxes_.erase(outbox);
    }
    return message;
}

}  // namespace ferry::routing
