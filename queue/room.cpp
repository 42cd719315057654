#include "queue/room.hpp"

#include <algorithm>

#include "base/lifeline.hpp"
#include "base/text.hpp"

namespace ferry::queue {

Space::Space(store::Journal& journal, const config::Limits& limits)
    : journal_(journal), limits_(limits), granting_(journal.context(), [this] { grant(); }) {}

std::uint64_t Space::disk_bytes() const {
    return minus(minus(journal_.free_bytes(), limits_.min_free_disk), promised_disk_bytes_);
}

Error Space::disk_shortage(std::uint64_t needed_bytes) const {
    const std::uint64_t coming_bytes = needed_bytes + promised_disk_bytes_;
    return {Code::full, fmt::format("the disk of {} is too full: {} free{} (min_free_disk: {})",
                                    journal_.context().node, format_size(journal_.free_bytes()),
                                    coming_bytes > 0 ? ", and " + format_size(coming_bytes) + " to come" : "",
                                    format_size(limits_.min_free_disk))};
}

void Space::grant() {
    for (const auto& [name, room] : std::exchange(contended_, {})) {
        room->grant();
        if (room->contended()) {
            contended_.emplace(name, room);
        }
    }
    // Nothing says when another program frees the disk.
    if (!contended_.empty()) {
        granting_.within(1s);
    }
}

Claim::Claim(Room& room, const Need& need, std::function<void()> on_granted)
    : room_(room), need_(need), on_granted_(std::move(on_granted)) {
    if (room_.admits(need_)) {
        grant();
        return;
    }
    place_ = room_.line_.insert(room_.line_.end(), this);
    room_.space_.contended_.emplace(room_.name_, &room_);
    room_.space_.granting_.within(1s);
}

Claim::~Claim() {
    if (granted_) {
        wrote(need_.unwritten_bytes);
        room_.give_back({1, need_.size});
    } else {
        room_.line_.erase(place_);
        room_.space_.granting_.soon();
    }
}

void Claim::grant() {
    granted_ = true;
    room_.take({1, need_.size});
    room_.space_.promised_disk_bytes_ += need_.unwritten_bytes;
}

void Claim::wrote(std::uint64_t bytes) {
    FERRY_ASSERT(granted_ && bytes <= need_.unwritten_bytes);
    need_.unwritten_bytes -= bytes;
    room_.space_.promised_disk_bytes_ -= bytes;
}

Room::Room(Space& space, std::string name, config::Queue settings)
    : space_(space), name_(std::move(name)), settings_(std::move(settings)) {}

Result<> Room::check_size(std::uint64_t size) const {
    for (const auto& [setting, most] : {std::pair{"max_message_size", settings_.max_message_size},
                                        std::pair{"max_bytes", settings_.max_bytes},
                                        std::pair{"limits.max_bytes", space_.limits_.max_bytes}}) {
        if (size > most) {
            return fail(Code::too_large, "the message is too large for queue {} on {} ({}: {})", quote(name_),
                        space_.journal_.context().node, setting, format_size(most));
        }
    }
    return {};
}

Usage Room::unreserved() const {
    return {std::min(minus(settings_.max_messages, taken_.messages),
                     minus(space_.limits_.max_messages, space_.taken_.messages)),
            std::min(minus(settings_.max_bytes, taken_.bytes),
                     minus(space_.limits_.max_bytes, space_.taken_.bytes))};
}

bool Room::fits(const Need& need) const {
    const Usage left = unreserved();
    // Two nodes that are each full of messages for the other would wait for ever, so an empty local
    // queue then takes one message beyond the node's limits.
    const bool unblocks =
        settings_.type == config::QueueType::local && taken_.messages == 0 && space_.outgoing_messages_ > 0;
    return ((left.messages > 0 && need.size <= left.bytes) || unblocks) &&
           need.unwritten_bytes <= space_.disk_bytes();
}

// One that the disk cannot hold may wait for good, so it keeps nobody else waiting.
Claim* Room::next_in_line() const {
    const auto next = std::find_if(line_.begin(), line_.end(), [this](const Claim* claim) {
        return claim->need_.unwritten_bytes <= space_.disk_bytes();
    });
    return next == line_.end() ? nullptr : *next;
}

bool Room::admits(const Need& need) const {
    return next_in_line() == nullptr && fits(need);
}

Usage Room::vacancy() const {
    const Usage left = unreserved();
    return next_in_line() == nullptr ? Usage{left.messages, std::min(left.bytes, space_.disk_bytes())}
                                     : Usage{};
}

Shortage Room::shortage(const Need& need) const {
    if (need.unwritten_bytes > space_.disk_bytes()) {
        return {space_.disk_shortage(need.unwritten_bytes), true};
    }
    const Claim* ahead = next_in_line();
    const std::uint64_t size = ahead != nullptr ? ahead->need_.size : need.size;
    const config::Limits& node = space_.limits_;
    std::string limit;
    if (taken_.messages >= settings_.max_messages) {
        limit = fmt::format("max_messages: {}", settings_.max_messages);
    } else if (size > minus(settings_.max_bytes, taken_.bytes)) {
        limit = "max_bytes: " + format_size(settings_.max_bytes);
    } else if (space_.taken_.messages >= node.max_messages) {
        limit = fmt::format("limits.max_messages: {}", node.max_messages);
    } else if (size > minus(node.max_bytes, space_.taken_.bytes)) {
        limit = "limits.max_bytes: " + format_size(node.max_bytes);
    } else {
        limit = "earlier senders wait for room";
    }
    return {{Code::full, fmt::format("queue {} on {} is full ({})", quote(name_),
                                     space_.journal_.context().node, limit)}};
}

std::optional<WallTime> Room::deadline(std::optional<WallTime> own) const {
    if (!settings_.max_age) {
        return own;
    }
    return std::min(own.value_or(WallTime::max()), space_.journal_.context().clock() + *settings_.max_age);
}

void Room::add(Usage usage) {
    stored_.add(usage);
    take(usage);
}

void Room::remove(Usage usage) {
    stored_.remove(usage);
    give_back(usage);
}

// The node's own queues are outside its limits: a dead letter or an event always has a place.
void Room::take(Usage usage) {
    taken_.add(usage);
    if (settings_.type != config::QueueType::event) {
        space_.taken_.add(usage);
    }
    if (settings_.type == config::QueueType::transmit) {
        space_.outgoing_messages_ += usage.messages;
    }
}

void Room::give_back(Usage usage) {
    taken_.remove(usage);
    if (settings_.type != config::QueueType::event) {
        space_.taken_.remove(usage);
    }
    if (settings_.type == config::QueueType::transmit) {
        space_.outgoing_messages_ = minus(space_.outgoing_messages_, usage.messages);
    }
    if (!space_.contended_.empty()) {
        space_.granting_.soon();
    }
}

void Room::grant() {
    for (Claim* claim = next_in_line(); claim != nullptr && fits(claim->need_); claim = next_in_line()) {
        line_.erase(claim->place_);
        claim->grant();
        call_copy(claim->on_granted_);
    }
}

}  // namespace ferry::queue
