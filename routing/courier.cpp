#include "routing/courier.hpp"

#include "base/codec.hpp"

namespace ferry::routing {

void Courier::ask(const std::string& destination, Service service, std::string body, Reply done) {
    constexpr Duration timeout = 10s;
    FERRY_ASSERT(body.size() <= most_datagram_bytes);
    const std::uint64_t id = context_.random.below(Decoder::largest_number);
    Asked& asked = asked_[id] = {
        destination, std::move(done),
        fail(Code::timed_out, "{} did not answer within {}", destination, format_duration(timeout)),
        std::make_unique<Timer>(context_, [this, id] { finish(id); })};
    asked.ending->after(timeout);
    forward({id, destination, {context_.node}, service, std::move(body)});
}

void Courier::finish(std::uint64_t id) {
    auto asked = asked_.extract(id);
    asked.mapped().done(std::move(asked.mapped().result));
}

void Courier::forward(const Query& query) {
    if (query.destination == context_.node) {
        answer_here(query);
    } else if (const auto hop = paths_.next(query.destination, query.path); !hop) {
        send_back({query.id, query.path, hop.error().message});
    } else if (hop->connected) {
        paths_.post(hop->peer, query);
    } else {
        send_back(
            {query.id, query.path, fmt::format("the link from {} to {} is idle", context_.node, hop->peer)});
    }
}

void Courier::answer_here(const Query& query) {
    const auto server = servers_.find(query.service);
    if (server == servers_.end()) {
        send_back(
            {query.id, query.path, fmt::format("{} cannot answer such a query; upgrade it", context_.node)});
        return;
    }
    server->second(
        query.path.front(), query.body, [this, id = query.id, path = query.path](Result<std::string> body) {
            FERRY_ASSERT(!body || body->size() <= most_datagram_bytes);
            send_back(body ? Answer{id, path, {}, std::move(*body)} : Answer{id, path, body.error().message});
        });
}

void Courier::receive(const std::string& peer, Query query) {
    if (!paths_.came_from(peer, query.path)) {
        return;
    }
    const Result<> trusted = paths_.extend(query.path);
    // Queries overtake data, so each node's are held to a rate where they enter the network.
    if (query.path.size() == 2 || !trusted) {
        Budget& budget = budgets_[peer];
        if (budget.wait(context_.now.instant) > 0s) {
            return;
        }
        budget.spend(context_.now.instant, 1ms + 10us * query.body.size());
    }
    if (trusted) {
        forward(query);
    } else {
        send_back({query.id, query.path, trusted.error().message});
    }
}

void Courier::receive(const std::string& peer, Answer answer) {
    if (paths_.came_back_from(peer, answer.path)) {
        send_back(std::move(answer));
    }
}

void Courier::send_back(Answer answer) {
    if (answer.path.front() != context_.node) {
        paths_.post(paths_.previous(answer.path), answer);
        return;
    }
    const auto found = asked_.find(answer.id);
    if (found == asked_.end() ||
        (answer.problem.empty() && answer.path.back() != found->second.destination)) {
        return;
    }
    found->second.result = answer.problem.empty() ? Result<std::string>(std::move(answer.body))
                                                  : fail({Code::unavailable, std::move(answer.problem)});
    found->second.ending->soon();
}

}  // namespace ferry::routing
