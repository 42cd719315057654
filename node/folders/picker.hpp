// Remembers, for an outbox, which versions of files must still wait, because they have not settled or have
// failed, and works out when to scan next. It does no I/O, and its memory is bounded.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "base/time.hpp"
#include "node/folders/found.hpp"

namespace ferry::node::folders {

class Picker {
public:
    Picker(Duration settle, Duration poll) : settle_(settle), poll_(poll) {}

    void begin_scan(Instant now);
    // Once in a scan for each file that has not been sent: whether it may go now.
    [[nodiscard]] bool is_due(const Found& file);
    // Forgets what this scan has not met. `cost` is the time that its file work took.
    void end_scan(Instant now, Duration cost);

    // Keeps this version back until then. True the first time, when that is worth an event.
    bool hold(const Found& file, Instant until);
    // Something may have changed.
    void hurry() { hurried_ = true; }

    [[nodiscard]] Instant next_scan() const;
    [[nodiscard]] std::uint64_t waiting() const { return waits_.size(); }
    [[nodiscard]] std::uint64_t failing() const;

private:
    struct Wait {
        Instant due = Instant::max();  // until the scan that met it ends
        std::uint64_t scan = 0;
        bool failed = false;
    };

    Duration settle_;
    Duration poll_;
    std::unordered_map<std::uint64_t, Wait> waits_;
    std::uint64_t scan_ = 0;
    Instant began_;
    Instant rested_;  // no scan starts before this
    Instant planned_;
    bool hurried_ = false;
};

}  // namespace ferry::node::folders
