#include "node/folders/picker.hpp"

#include <algorithm>

#include "base/checksum.hpp"

namespace ferry::node::folders {
namespace {

// Further files start to settle when some of these have gone.
constexpr std::size_t most_waiting_files = 200'000;

// Scans take at most a fifth of a thread while files come, and a fiftieth while none do.
constexpr int busy_rest_factor = 4;
constexpr int idle_rest_factor = 50;
constexpr Duration shortest_scan_rest = 20ms;
constexpr Duration longest_scan_rest = 60s;

std::uint64_t version_of(Found file) {
    file.stamp = 0;
    file.fingerprint.reset();
    return checksum(file.encode());
}

}  // namespace

void Picker::begin_scan(Instant now) {
    ++scan_;
    began_ = now;
    hurried_ = false;
}

// Only this node's own clock counts, since a share's may be wrong. The files that one scan has met fall due
// together, so they can go in the order of their times.
bool Picker::is_due(const Found& file) {
    const std::uint64_t version = version_of(file);
    if (const auto known = waits_.find(version); known != waits_.end()) {
        known->second.scan = scan_;
        return known->second.due <= began_;
    }
    if (settle_ > Duration() && waits_.size() < most_waiting_files) {
        waits_[version].scan = scan_;
    }
    return settle_ == Duration();
}

void Picker::end_scan(Instant now, Duration cost) {
    std::erase_if(waits_, [this](const auto& entry) { return entry.second.scan != scan_; });
    rested_ = now + std::clamp(busy_rest_factor * cost, shortest_scan_rest, longest_scan_rest);
    planned_ = now + std::max(poll_, std::min(idle_rest_factor * cost, longest_scan_rest));
    for (auto& [version, wait] : waits_) {
        wait.due = wait.due == Instant::max() ? now + settle_ : wait.due;
        planned_ = wait.due > began_ ? std::min(planned_, wait.due) : planned_;
    }
}

bool Picker::hold(const Found& file, Instant until) {
    const std::uint64_t version = version_of(file);
    if (waits_.size() >= 2 * most_waiting_files && !waits_.contains(version)) {
        return false;
    }
    return !std::exchange(waits_[version], {until, scan_, true}).failed;
}

std::uint64_t Picker::failing() const {
    return std::ranges::count_if(waits_, [](const auto& entry) { return entry.second.failed; });
}

Instant Picker::next_scan() const {
    return hurried_ ? rested_ : std::max(planned_, rested_);
}

}  // namespace ferry::node::folders
