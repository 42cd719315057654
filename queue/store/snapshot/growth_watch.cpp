#include "queue/store/snapshot/growth_watch.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "queue/store/disk/frame.hpp"
#include "queue/store/keys.hpp"

namespace ferry::store {
namespace {

constexpr Duration max_growth_poll_interval = 30s;
constexpr int pause_per_measure = 4;

}  // namespace

// At the time of the snapshot. The active segment has no record while it has no live message.
bool GrowthWatch::was_needed(SegmentId segment) const {
    return state_.essential.contains(segment_key(segment)) ||
           (!state_.segments.empty() && segment == state_.segments.rbegin()->first);
}

// The newest segment's copy of the essential tables says which segments the node still needs. Its later
// commits change that, so they are followed too.
void GrowthWatch::measure() {
    const auto segments = list_segments(folder_).value_or(std::map<SegmentId, std::uint64_t>());
    if (segments.empty()) {
        return;
    }
    const SegmentId newest = segments.rbegin()->first;
    const std::uint64_t from = newest == replayed_to_.segment ? replayed_to_.offset : 0;
    const Result<Replay> replay = replay_segment(folder_, {newest, from}, BadSectors::read_as_zeros);
    if (!replay || (from == 0 && !replay->changes.contains(segment_header_key))) {
        return;
    }
    // A frame that seems lost may have been written during the replay.
    replayed_to_ = {newest, replay->lost.empty() ? replay->end : replay->lost.front().first};
    if (from == 0) {
        unneeded_.clear();
    }
    held_back_bytes_ = 0;
    for (const auto& [segment, bytes] : segments) {
        const auto record = replay->changes.find(segment_key(segment));
        const bool dropped = record == replay->changes.end() ? from == 0 && !state_.segments.contains(newest)
                                                             : !record->second;
        if (dropped && segment != newest && was_needed(segment)) {
            unneeded_.insert(segment);
        }
        held_back_bytes_ += unneeded_.contains(segment) ? bytes : 0;
    }
}

Result<> GrowthWatch::check() {
    const auto start = std::chrono::steady_clock::now();
    if (start < next_measure_) {
        return {};
    }
    const bool disk_is_low = io::disk_free_bytes(folder_).value_or(unlimited) < limits_.free_bytes;
    if (disk_is_low || limits_.growth_bytes != unlimited) {
        measure();
    }
    // A damaged segment is read again each time, which may be slow, so the pause grows with the work.
    const auto end = std::chrono::steady_clock::now();
    const auto pause = std::chrono::ceil<Duration>(pause_per_measure * (end - start));
    next_measure_ = end + std::clamp(pause, poll_interval, max_growth_poll_interval);
    if (held_back_bytes_ > limits_.growth_bytes) {
        return fail(Code::failed,
                    "gave up, as the node had to keep over {} of consumed messages in {} for this command; "
                    "try at a quieter time or with a faster disk, or raise --max-growth",
                    format_size(limits_.growth_bytes), printable(folder_));
    }
    if (held_back_bytes_ > 0 && disk_is_low) {
        return fail(Code::full,
                    "gave up, as {} cannot shrink while it is being read, and its disk has under {} left",
                    printable(folder_), format_size(limits_.free_bytes));
    }
    return {};
}

}  // namespace ferry::store
