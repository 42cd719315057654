#include "node/broker/clusters.hpp"

namespace ferry::broker {

bool Clusters::is_live(const config::Member& member) {
    const auto address = exchange_.resolve(member.address.text());
    if (!address || address->node.empty()) {
        return address.has_value();
    }
    const auto route = router_.route(address->node, exchange_.config().node);
    return route && route->live();
}

std::size_t Clusters::choose(const std::string& cluster, const config::Queue& settings,
                             std::string_view group, std::string_view origin) {
    std::vector<routing::Candidate> candidates;
    candidates.reserve(settings.members.size());
    for (const config::Member& member : settings.members) {
        candidates.push_back({is_live(member)});
    }
    return choosers_.try_emplace(cluster, settings.policy, settings.members, exchange_.config().node)
        .first->second.choose(candidates, routing::Chooser::key(group, origin));
}

}  // namespace ferry::broker
