// Growth limit of a snapshot. While a snapshot is read, the running node cannot remove its segments. This
// class measures the segments that the node keeps only for that reason, and says when the reader must give
// up.
#pragma once

#include <chrono>
#include <set>
#include <string>

#include "queue/store/snapshot/snapshot.hpp"
#include "queue/store/snapshot/stored_state.hpp"

namespace ferry::store {

class GrowthWatch {
public:
    static constexpr Duration poll_interval = 100ms;

    // `state` is what the snapshot has read, and must outlive this object.
    GrowthWatch(std::string folder, const StoredState& state, Snapshot::Limits limits)
        : folder_(std::move(folder)), state_(state), limits_(limits) {}

    // Fails once a limit is passed. Call it often: it measures at most once in each `poll_interval`.
    [[nodiscard]] Result<> check();

private:
    [[nodiscard]] bool was_needed(SegmentId segment) const;
    void measure();

    std::string folder_;
    const StoredState& state_;
    Snapshot::Limits limits_;
    std::chrono::steady_clock::time_point next_measure_;
    LogPosition replayed_to_;
    std::set<SegmentId> unneeded_;  // by the node, and kept only for this snapshot
    std::uint64_t held_back_bytes_ = 0;
};

}  // namespace ferry::store
