// Whose chunk goes next. The highest priority does, except that one byte in sixteen is left to those
// below it, which take turns; so do streams of equal priority.
#pragma once

#include <array>
#include <optional>
#include <set>

#include "channel/wire/frames.hpp"

namespace ferry::channel {

class Scheduler {
public:
    void add(Handle handle, Priority priority) { levels_.at(priority).ready.insert(handle); }
    void remove(Handle handle, Priority priority) { levels_.at(priority).ready.erase(handle); }
    [[nodiscard]] bool contains(Handle handle, Priority priority) const {
        return levels_.at(priority).ready.contains(handle);
    }
    [[nodiscard]] std::optional<Priority> highest() const { return highest_below(highest_priority + 1); }

    // A stream stays in the running until it is removed.
    [[nodiscard]] std::optional<Handle> next();
    void sent(Priority priority, std::uint64_t bytes);

private:
    struct Level {
        std::set<Handle> ready;
        Handle last{};
    };

    [[nodiscard]] std::optional<Priority> highest_below(int bound) const;

    std::array<Level, highest_priority + 1> levels_;
    std::int64_t owed_bytes_ = 0;  // to the lower priorities, times fifteen
    Priority last_lower_ = 0;
};

}  // namespace ferry::channel
