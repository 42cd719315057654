#include "tests/sim/queueing_model.hpp"

#include <algorithm>

namespace ferry::sim {

// A tag tells a second copy from a second delivery of one.
void QueueingModel::on_delivery(std::size_t item, const std::string& place,
                                const broker::Delivery& delivery) {
    Item& entry = items.at(item);
    const Batch& batch = batches.at(entry.batch);
    const std::string group = group_of(item);
    const auto require = [&](bool condition, std::string_view broken) {
        if (!condition) {
            throw Violation(fmt::format("item {} (from {} to {}) {}, at {}", item, batch.origin,
                                        entry.address, broken, place));
        }
    };
    require(batch.fate != Fate::undone, "came out though it was rolled back or refused");
    require(entry.dues.contains(place), "came out where it was not due");
    if (!entry.seen[place].insert(delivery.tag.text()).second) {
        require(delivery.failed_deliveries > 0, "came again, and was not marked so");
        if (!group.empty()) {
            redelivered_groups_.emplace(place, group);
        }
        return;
    }
    require(entry.seen[place].size() <= entry.dues.at(place), "is doubled");
    if (entry.address.starts_with(topic_prefix)) {
        require(delivery.origin == batch.origin, "names the wrong origin");
        require(std::exchange(last_of_group_[{batch.origin, place, group}], item) <= item,
                "is out of its group's order");
        // A group waits behind a message of its own that was given back, while the others go on.
        std::size_t& last = last_published_[{batch.origin, place}];
        require(last <= item || redelivered_groups_.contains({place, group}), "is out of order");
        last = std::max(last, item);
    }
}

std::string QueueingModel::owed() const {
    for (const Batch& batch : batches) {
        const bool shows =
            std::ranges::any_of(batch.items, [this](auto item) { return !items[item].seen.empty(); });
        if (batch.keyed && batch.fate == Fate::unknown) {
            return fmt::format("item {} from {} has no answer", batch.items.front(), batch.origin);
        }
        if (batch.fate == Fate::undone && shows) {
            return fmt::format("item {} from {} was refused, yet stored", batch.items.front(), batch.origin);
        }
        for (const std::size_t item :
             batch.fate == Fate::committed || shows ? batch.items : std::vector<std::size_t>()) {
            for (const auto& [place, copies] : items[item].dues) {
                const auto seen = items[item].seen.find(place);
                if (seen == items[item].seen.end() || seen->second.size() < copies) {
                    return fmt::format("item {} (from {} to {}) has not come out at {}", item, batch.origin,
                                       items[item].address, place);
                }
            }
        }
    }
    return {};
}

}  // namespace ferry::sim
