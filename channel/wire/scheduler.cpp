#include "channel/wire/scheduler.hpp"

#include <algorithm>

namespace ferry::channel {

std::optional<Priority> Scheduler::highest_below(int bound) const {
    for (int priority = bound - 1; priority >= 0; --priority) {
        if (!levels_.at(priority).ready.empty()) {
            return static_cast<Priority>(priority);
        }
    }
    return std::nullopt;
}

std::optional<Handle> Scheduler::next() {
    const auto top = highest();
    if (!top) {
        return std::nullopt;
    }
    Priority chosen = *top;
    if (const auto lower = highest_below(*top); !lower) {
        owed_bytes_ = 0;
    } else if (owed_bytes_ > 0) {
        chosen = last_lower_ = highest_below(std::min(last_lower_, *top)).value_or(*lower);
    }
    Level& level = levels_.at(chosen);
    const auto after = level.ready.upper_bound(level.last);
    level.last = after == level.ready.end() ? *level.ready.begin() : *after;
    return level.last;
}

void Scheduler::sent(Priority priority, std::uint64_t bytes) {
    constexpr std::int64_t bytes_above_per_byte_below = 15;
    const auto amount = static_cast<std::int64_t>(bytes);
    if (highest() > priority) {
        owed_bytes_ -= amount * bytes_above_per_byte_below;
    } else if (highest_below(priority)) {
        owed_bytes_ += amount;
    }
}

}  // namespace ferry::channel
