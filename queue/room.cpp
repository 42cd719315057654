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

Error Space::disk_shortage() const {
    return {Code::full,
            fmt::format("the disk of {} is too full: {} free (min_free_disk: {})", journal_.context().node,
                        format_size(journal_.free_bytes()), format_size(limits_.min_free_disk))};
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

Claim::Claim(Room& room, std::uint64_t size, std::uint64_t unwritten_bytes, std::function<void()> on_granted)
    : room_(room), size_(size), unwritten_bytes_(unwritten_bytes), on_granted_(std::move(on_granted)) {
    if (room_.admits(size_, unwritten_bytes_)) {
        grant();
        return;
    }
    place_ = room_.line_.insert(room_.line_.end(), this);
    room_.space_.contended_.emplace(room_.name_, &room_);
    room_.space_.granting_.within(1s);
}

Claim::~Claim() {
    if (granted_) {
        wrote(unwritten_bytes_);
        room_.give_back({1, size_});
    } else {
        room_.line_.erase(place_);
        room_.space_.granting_.soon();
    }
}

void Claim::grant() {
    granted_ = true;
    room_.take({1, size_});
    room_.space_.promised_disk_bytes_ += unwritten_bytes_;
}

void Claim::wrote(std::uint64_t bytes) {
    FERRY_ASSERT(granted_ && bytes <= unwritten_bytes_);
    unwritten_bytes_ -= bytes;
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

bool Room::fits(std::uint64_t size, std::uint64_t unwritten_bytes) const {
    const Usage left = unreserved();
    return left.messages > 0 && size <= left.bytes && unwritten_bytes <= space_.disk_bytes();
}

bool Room::admits(std::uint64_t size, std::uint64_t unwritten_bytes) const {
    return line_.empty() && fits(size, unwritten_bytes);
}

Usage Room::vacancy() const {
    const Usage left = unreserved();
    return line_.empty() ? Usage{left.messages, std::min(left.bytes, space_.disk_bytes())} : Usage{};
}

Shortage Room::shortage(std::uint64_t size) const {
    size = line_.empty() ? size : line_.front()->size_;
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
    } else if (size > space_.disk_bytes()) {
        return {space_.disk_shortage(), true};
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
}

void Room::give_back(Usage usage) {
    taken_.remove(usage);
    if (settings_.type != config::QueueType::event) {
        space_.taken_.remove(usage);
    }
    if (!space_.contended_.empty()) {
        space_.granting_.soon();
    }
}

void Room::grant() {
    while (!line_.empty() && fits(line_.front()->size_, line_.front()->unwritten_bytes_)) {
        Claim& claim = *line_.front();
        line_.pop_front();
        claim.grant();
        call_copy(claim.on_granted_);
    }
}

}  // namespace ferry::queue
