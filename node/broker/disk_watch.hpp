// Raises an event when the disk comes near `limits.min_free_disk`, reaches it, and has room again.
#pragma once

#include "config/node_config.hpp"
#include "queue/store/journal.hpp"

namespace ferry::broker {

class DiskWatch {
public:
    DiskWatch(store::Journal& journal, const config::Limits& limits);

private:
    enum class State { ok, low, full };
    void look();

    store::Journal& journal_;
    std::uint64_t least_bytes_;
    State state_ = State::ok;
    Timer looking_;
};

}  // namespace ferry::broker
