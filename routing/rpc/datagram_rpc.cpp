#include "routing/rpc/datagram_rpc.hpp"

#include <algorithm>

#include "common/base/codec.hpp"
#include "routing/reasons.hpp"
#include "routing/rpc/rpc_frames.hpp"

namespace ferry::routing {
namespace {

const ReasonCode<2> query_timed_out{"query-timed-out", "{node} did not answer within {time}",
                                    "{node} 在 {time} 内没有应答"};
const ReasonCode<1> unknown_query{"unknown-query", "{node} cannot answer such a query; upgrade it",
                                  "{node} 无法应答此类查询；请升级该节点"};

constexpr Duration query_timeout = 10s;
constexpr std::size_t max_waiting_queries = 256;  // more are dropped, and time out

bool is_call(Service service) {
    return service == Service::management || service == Service::quiet_management;
}

// Binds an answer to its query.
std::string query_context(std::uint64_t id, Service service) {
    return Encoder().number(id).choice(service).take();
}

}  // namespace

bool tells_of_idle_link(const Reason& problem) {
    return mentions(problem, hop_is_idle) || mentions(problem, hop_awaits_dial);
}

// Certificates and revocation lists are public and signed, and must spread even while no key is trusted.
bool DatagramRpc::is_sealed(Service service, const std::string& other) const {
    return service != Service::certificates && other != context_.node;
}

void DatagramRpc::ask(const std::string& destination, Service service, std::string body, Reply done) {
    FERRY_ASSERT(body.size() <= max_query_body_bytes);
    const std::uint64_t id = sealer_.fresh_number();
    Asked& asked =
        asked_[id] = {destination,
                      service,
                      std::move(body),
                      std::move(done),
                      fail(Code::timed_out, query_timed_out(destination, format_duration(query_timeout))),
                      std::make_unique<Timer>(context_, [this, id] { finish(id); })};
    asked.ending->after(query_timeout);
    send(id, asked);
}

// Without the key, the query goes empty. That wakes the links by which the key will come, or finds the path's
// problem.
void DatagramRpc::send(std::uint64_t id, Asked& asked) {
    std::string body =
        is_sealed(asked.service, asked.destination)
            ? sealer_.seal(asked.destination, Purpose::query, query_context(id, asked.service), asked.body)
                  .value_or(Bytes())
                  .copy()
            : asked.body;
    if (const std::string key_ids = body.substr(0, Sealer::key_ids_bytes);
        std::exchange(asked.key_ids, key_ids) != key_ids) {
        forward({id, asked.destination, {context_.node}, asked.service, std::move(body)},
                context_.now.instant);
    }
}

void DatagramRpc::keys_changed() {
    routes_changed();
    for (auto& [id, asked] : asked_) {
        if (!asked.answered) {
            send(id, asked);
        }
    }
}

void DatagramRpc::finish(std::uint64_t id) {
    auto asked = asked_.extract(id);
    asked.mapped().done(std::move(asked.mapped().result));
}

void DatagramRpc::forward(Query query, Instant arrived) {
    if (query.destination == context_.node) {
        answer_here(std::move(query), arrived);
        return;
    }
    const auto stop = [&](Reason problem) { send_back({query.id, query.path, std::move(problem)}); };
    const auto hop = hop_forwarder_.next(query.destination, query.path);
    if (!hop) {
        stop(hop.error().reason());
    } else if (hop->connected && (hop->sure || !is_call(query.service))) {
        keep_link(hop->peer, query.service);
        hop_forwarder_.post(hop->peer, query);
    } else if (!hop->connected && query.service != Service::management) {
        stop(hop_is_idle(context_.node, hop->peer));
    } else if (!hop->connected && !dial_(hop->peer)) {
        stop(hop_awaits_dial(context_.node, hop->peer));
    } else {
        postpone(std::move(query), arrived);
    }
}

void DatagramRpc::postpone(Query query, Instant arrived) {
    std::erase_if(waiting_,
                  [this](const auto& one) { return context_.now.instant - one.second >= query_timeout; });
    if (waiting_.size() < max_waiting_queries) {
        waiting_.emplace_back(std::move(query), arrived);
    }
}

void DatagramRpc::routes_changed() {
    for (auto& [query, arrived] : std::exchange(waiting_, {})) {
        if (context_.now.instant - arrived < query_timeout) {
            forward(std::move(query), arrived);
        }
    }
}

// Service::quiet_management keeps a link up for less than the interval between two polls of a node's status.
void DatagramRpc::keep_link(const std::string& peer, Service service) {
    if (is_call(service)) {
        Instant& until = needed_until_[peer];
        until = std::max(
            until, context_.now.instant + 1s + (service == Service::management ? max_call_hold : Duration{}));
    }
}

Duration DatagramRpc::needs_link(const std::string& peer) const {
    const auto found = needed_until_.find(peer);
    return found == needed_until_.end() ? Duration{} : found->second - context_.now.instant;
}

void DatagramRpc::answer_here(Query query, Instant arrived) {
    const auto server = servers_.find(query.service);
    if (server == servers_.end()) {
        send_back({query.id, query.path, unknown_query(context_.node)});
        return;
    }
    const std::string origin = query.path.front();
    const bool sealed = is_sealed(query.service, origin);
    const std::string associated = query_context(query.id, query.service);
    if (sealed && query.body.empty()) {
        static_cast<void>(sealer_.can_seal_for(origin));  // fetches the key for the query that will follow
        send_back({query.id, query.path});
        return;
    }
    const Result<std::string> body =
        sealed ? sealer_.open(origin, Purpose::query, associated, query.body).map(&Bytes::copy) : query.body;
    const Reply reply = [this, id = query.id, path = query.path, sealed,
                         associated](Result<std::string> answer) {
        FERRY_ASSERT(!answer || answer->size() <= max_query_body_bytes);
        if (answer && sealed) {
            answer = sealer_.seal(path.front(), Purpose::answer, associated, *answer).map(&Bytes::copy);
        }
        send_back(answer ? Answer{id, path, {}, std::move(*answer)}
                         : Answer{id, path, answer.error().reason()});
    };
    if (body) {
        server->second(origin, *body, reply);
    } else if (body.error().code == Code::unavailable) {
        postpone(std::move(query), arrived);
    } else if (body.error().code == Code::invalid) {
        reply(fail(Code::invalid,
                   forgeries_.note(hop_forwarder_.previous(query.path), ForgeryMonitor::Kind::call, origin)));
    } else {
        reply(body);
    }
}

void DatagramRpc::receive(const std::string& peer, Query query) {
    if (!hop_forwarder_.came_from(peer, query.path)) {
        return;
    }
    const Result<> trusted = hop_forwarder_.extend(query.path);
    // Queries overtake data, so each node's queries are rate-limited where they enter the network.
    if (query.path.size() == 2 || !trusted) {
        TokenBucket& budget = budgets_.try_emplace(peer, message_burst).first->second;
        if (budget.wait(context_.now.instant) > 0s) {
            return;
        }
        budget.spend(context_.now.instant, query_cost(query.body.size()));
    }
    if (trusted) {
        keep_link(peer, query.service);
        forward(std::move(query), context_.now.instant);
    } else {
        send_back({query.id, query.path, trusted.error().reason()});
    }
}

void DatagramRpc::receive(const std::string& peer, Answer answer) {
    if (hop_forwarder_.came_back_from(peer, answer.path)) {
        send_back(std::move(answer));
    }
}

void DatagramRpc::send_back(Answer answer) {
    if (answer.path.front() == context_.node) {
        take_answer(std::move(answer));
    } else {
        hop_forwarder_.post(hop_forwarder_.previous(answer.path), answer);
    }
}

void DatagramRpc::take_answer(Answer answer) {
    const auto found = asked_.find(answer.id);
    if (found == asked_.end() || found->second.answered ||
        (answer.problem.empty() && answer.path.back() != found->second.destination)) {
        return;
    }
    Asked& asked = found->second;
    if (!answer.problem.empty()) {
        asked.result = fail(Code::unavailable, std::move(answer.problem));
    } else if (!is_sealed(asked.service, asked.destination)) {
        asked.result = std::move(answer.body);
    } else if (answer.body.empty()) {
        // The node is there, so only its key is missing. It may still come.
        if (const Result<> key = sealer_.can_seal_for(asked.destination); !key) {
            asked.result = fail(Code::unavailable, key.error().reason());
        }
        return;
    } else if (auto body = sealer_.open(asked.destination, Purpose::answer,
                                        query_context(answer.id, asked.service), answer.body)) {
        asked.result = body->copy();
    } else if (body.error().code == Code::invalid) {
        asked.result = fail(Code::unavailable, forgeries_.note(answer.path.at(1), ForgeryMonitor::Kind::call,
                                                               asked.destination));
    } else {
        return;
    }
    asked.answered = true;
    asked.ending->soon();
}

}  // namespace ferry::routing
