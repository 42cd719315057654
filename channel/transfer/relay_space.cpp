#include "channel/transfer/relay_space.hpp"

#include <algorithm>
#include <vector>

#include "channel/transfer/sink.hpp"

namespace ferry::channel {

RelaySpace::RelaySpace(Context& context, const queue::Space& space)
    : space_(space),
      totals_{std::min(limit_bytes() / 16, mebibyte)},
      balancing_(context, [this] { balance(); }) {}

std::uint64_t RelaySpace::room_for(std::uint64_t held_bytes, std::uint64_t own_promise_bytes) const {
    const std::uint64_t free = std::min(minus(limit_bytes(), totals_.held_bytes), space_.disk_bytes());
    return std::min(minus(free, promised_bytes_ - own_promise_bytes), minus(share_bytes_, held_bytes));
}

std::uint64_t RelaySpace::chunk_bytes() const {
    return std::min(base_credit_bytes, limit_bytes() / 8);
}

bool RelaySpace::overrun() const {
    return minus(totals_.held_bytes, tenants_.size() * 2 * chunk_bytes()) >
           plus(limit_bytes(), limit_bytes() / 4);
}

void RelaySpace::balance() {
    struct Need {
        Tenant* tenant;
        std::uint64_t held_bytes;
        std::uint64_t short_bytes;
    };
    std::vector<Need> needs;
    needs.reserve(tenants_.size());
    for (Tenant* tenant : tenants_) {
        needs.push_back({tenant, tenant->held_bytes(), tenant->take_shortfall()});
    }
    std::stable_sort(needs.begin(), needs.end(), [](const Need& left, const Need& right) {
        return left.held_bytes + left.short_bytes < right.held_bytes + right.short_bytes;
    });

    // The share is the level at which what the small ones need and equal parts for the rest add up.
    std::uint64_t left = std::min(limit_bytes(), plus(totals_.held_bytes, space_.disk_bytes()));
    share_bytes_ = unlimited;
    for (std::size_t index = 0; index < needs.size() && share_bytes_ == unlimited; ++index) {
        const std::uint64_t need = needs[index].held_bytes + needs[index].short_bytes;
        const std::uint64_t even = left / (needs.size() - index);
        share_bytes_ = need > even ? even : unlimited;
        left = minus(left, need);
    }

    std::uint64_t owed = 0;
    for (const Need& need : needs) {
        owed += std::min(need.short_bytes, minus(share_bytes_, need.held_bytes));
    }
    for (auto need = needs.rbegin(); need != needs.rend(); ++need) {
        if (need->held_bytes > share_bytes_ && minus(limit_bytes(), totals_.held_bytes) < owed) {
            need->tenant->shrink_to(share_bytes_, need->tenant->blocked());
        }
    }
    for (const Need& need : needs) {
        if (need.short_bytes > 0) {
            need.tenant->on_room();
            note_shortage();
        }
    }
    if (!balancing_.armed()) {
        share_bytes_ = unlimited;
    }
}

}  // namespace ferry::channel
