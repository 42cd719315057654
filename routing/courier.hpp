// Takes a small query to another node, and brings back the answer. Neither is stored or repeated, and
// neither wakes an idle link or keeps one awake.
#pragma once

#include <memory>

#include "base/context.hpp"
#include "routing/budget.hpp"
#include "routing/paths.hpp"

namespace ferry::routing {

class Courier {
public:
    // With a body of at most `most_datagram_bytes`, or why there is none.
    using Reply = std::function<void(Result<std::string>)>;
    // `origin` is as sure as a stream's. The body may be anything. `reply` may be kept for later.
    using Server = std::function<void(const std::string& origin, std::string_view body, const Reply& reply)>;

    Courier(Context& context, Paths& paths) : context_(context), paths_(paths) {}

    void serve(Service service, Server server) { servers_[service] = std::move(server); }
    // `done` runs once, from a timer, within ten seconds.
    void ask(const std::string& destination, Service service, std::string body, Reply done);

    void receive(const std::string& peer, Query query);
    void receive(const std::string& peer, Answer answer);

private:
    struct Asked {
        std::string destination;
        Reply done;
        Result<std::string> result;
        std::unique_ptr<Timer> ending;
    };

    // The query's path ends with this node.
    void forward(const Query& query);
    void answer_here(const Query& query);
    void send_back(Answer answer);
    void finish(std::uint64_t id);

    Context& context_;
    Paths& paths_;
    std::map<Service, Server> servers_;
    std::map<std::uint64_t, Asked> asked_;
    std::map<std::string, Budget> budgets_;  // of neighbours, for their own queries
};

}  // namespace ferry::routing
