#include "routing/own_interest.hpp"

#include <algorithm>

#include "routing/messages.hpp"

namespace ferry::routing {
namespace {

constexpr Duration interest_linger = 5s;

}  // namespace

void OwnInterest::resume(const std::vector<std::string>& patterns) {
    for (const std::string& pattern : patterns) {
        if (!wanted_.contains(pattern)) {
            lingering_[pattern] = context_.now.instant + interest_linger;
        }
    }
    reviewing_.soon();
}

void OwnInterest::add(const std::string& pattern) {
    if (wanted_.insert(pattern).second && lingering_.erase(pattern) == 0) {
        reviewing_.soon();
    }
}

void OwnInterest::remove(const std::string& pattern) {
    if (wanted_.erase(pattern) > 0) {
        lingering_[pattern] = context_.now.instant + interest_linger;
        reviewing_.within(interest_linger);
    }
}

void OwnInterest::review() {
    const bool crowded = wanted_.size() + lingering_.size() > most_patterns_per_node;
    std::erase_if(lingering_,
                  [&](const auto& entry) { return crowded || entry.second <= context_.now.instant; });
    std::vector<std::string> patterns(wanted_.begin(), wanted_.end());
    for (const auto& [pattern, until] : lingering_) {
        patterns.push_back(pattern);
        // No sooner than this, so that withdrawals go together.
        reviewing_.within(std::max<Duration>(until - context_.now.instant, 1s));
    }
    std::sort(patterns.begin(), patterns.end());
    // Being sent too much is better than missing something.
    on_change_(patterns.size() > most_patterns_per_node ? std::vector<std::string>{"#"}
                                                        : std::move(patterns));
}

}  // namespace ferry::routing
