// Chooses the members of cluster queues.
#pragma once

#include "channel/transfer/origins.hpp"
#include "routing/choice.hpp"
#include "routing/router.hpp"

namespace ferry::broker {

class Clusters {
public:
    Clusters(queue::Exchange& exchange, routing::Router& router) : exchange_(exchange), router_(router) {}

    [[nodiscard]] std::size_t choose(const std::string& cluster, const config::Queue& settings,
                                     std::string_view group, std::string_view origin);
    [[nodiscard]] bool is_live(const config::Member& member);
    // A queue has been added or removed.
    void reconsider() { choosers_.clear(); }

private:
    queue::Exchange& exchange_;
    routing::Router& router_;
    std::map<std::string, routing::Chooser> choosers_;
};

}  // namespace ferry::broker
