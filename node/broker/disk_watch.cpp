#include "node/broker/disk_watch.hpp"

namespace ferry::broker {

DiskWatch::DiskWatch(store::Journal& journal, const config::Limits& limits)
    : journal_(journal), least_bytes_(limits.min_free_disk), looking_(journal.context(), [this] { look(); }) {
    looking_.soon();
}

void DiskWatch::look() {
    looking_.after(5s);
    const std::uint64_t free_bytes = journal_.free_bytes();
    // A state is left a tenth above where it is entered, so that a disk at the mark raises one event.
    const auto below = [&](State state, std::uint64_t mark) {
        return free_bytes <= (state_ >= state ? plus(mark, mark / 10) : mark);
    };
    State now = below(State::low, plus(least_bytes_, least_bytes_)) ? State::low : State::ok;
    now = below(State::full, least_bytes_) ? State::full : now;
    if (std::exchange(state_, now) == now) {
        return;
    }
    Event event{"disk.ok", Level::info, "the disk has room again", {{"free_bytes", free_bytes}}};
    if (now == State::low) {
        event = {"disk.low", Level::warning, "the disk is nearly full", event.details};
    } else if (now == State::full) {
        event = {"disk.full", Level::error, "the disk is too full to take messages", event.details};
    }
    event.text +=
        fmt::format(": {} free (min_free_disk: {})", format_size(free_bytes), format_size(least_bytes_));
    journal_.context().raise(std::move(event));
}

}  // namespace ferry::broker
