// lane:    | text: queue | number: priority | number: end | number: messages | number: bytes |
//          | number: handed below |
// expiry:  empty; the key says it all
#include "queue/lane.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace ferry::queue {

using store::Table;

Lane::Lane(Lanes& lanes, LaneId id, State state)
    : lanes_(lanes),
      journal_(lanes.journal_),
      id_(id),
      state_(std::move(state)),
      end_(journal_, state_.end, [this] { owner_->on_lane_synced(); }),
      handed_below_(journal_, state_.handed_below, [this] { owner_->on_lane_synced(); }) {}

void Lane::attach(LaneOwner& owner, Room& room) {
    owner_ = &owner;
    room_ = &room;
    room.add(state_.usage);
}

std::string Lane::key(Table table) const {
    return store::key(table).fixed(static_cast<std::uint64_t>(id_)).take();
}

std::string Lane::key(Table table, std::uint64_t number) const {
    return store::key(table).fixed(static_cast<std::uint64_t>(id_)).fixed(number).take();
}

std::string Lane::expiry_key(WallTime expires, std::uint64_t number) const {
    return store::key(Table::expiry)
        .fixed(std::max(expires, WallTime()).time_since_epoch().count())
        .fixed(static_cast<std::uint64_t>(id_))
        .fixed(number)
        .take();
}

void Lane::save() {
    Encoder out;
    out.text(state_.queue).number(state_.priority).number(state_.end);
    out.number(state_.usage.messages).number(state_.usage.bytes).number(state_.handed_below);
    journal_.put(key(Table::lane), out.take());
}

std::uint64_t Lane::append(const Message& message) {
    const std::uint64_t number = state_.end++;
    journal_.put(key(Table::message, number), message.encode());
    if (message.body.file) {
        journal_.retain(*message.body.file);
    }
    if (message.expires) {
        journal_.put(expiry_key(*message.expires, number), {});
        lanes_.watch(*message.expires);
    }
    state_.usage.add({1, message.body.size});
    room_->add({1, message.body.size});
    save();
    end_.set(state_.end);
    return number;
}

void Lane::remove(const Numbered& stored) {
    journal_.erase(key(Table::message, stored.number));
    if (stored.message.body.file) {
        journal_.release(*stored.message.body.file);
    }
    if (stored.message.expires) {
        journal_.erase(expiry_key(*stored.message.expires, stored.number));
    }
    lowest_ += stored.number == lowest_ ? 1 : 0;
    count_out(stored.message.body.size);
}

void Lane::count_out(std::uint64_t size) {
    // The size of a damaged message is unknown, so its bytes are counted until the lane is empty.
    const Usage gone{1, state_.usage.messages <= 1 ? state_.usage.bytes : size};
    state_.usage.remove(gone);
    room_->remove(gone);
    save();
}

void Lane::quarantine(const Numbered& stored, const Error& why) {
    journal_.quarantine({key(Table::message, stored.number), Bytes(stored.message.encode())},
                        fmt::format("a message in queue {} ({})", quote(state_.queue), why.message));
    count_out(stored.message.body.size);
}

std::optional<Numbered> Lane::first(std::uint64_t from, std::uint64_t to) {
    to = std::min(to, synced_end());
    const bool from_lowest = from <= lowest_;
    from = std::max(from, lowest_);
    if (from >= to) {
        return std::nullopt;
    }
    const std::string from_key = key(Table::message, from);
    const std::string to_key = key(Table::message, to);
    while (const auto entry = journal_.seek(from_key, to_key)) {
        if (auto message = entry->intact ? Message::decode(entry->value) : std::nullopt) {
            Decoder parts = store::key_parts(entry->key);
            parts.fixed();
            const std::uint64_t number = parts.fixed();
            lowest_ = from_lowest ? number : lowest_;
            return Numbered{number, std::move(*message)};
        }
        journal_.quarantine(*entry, fmt::format("a message in queue {}", quote(state_.queue)));
        count_out(0);
    }
    lowest_ = from_lowest ? to : lowest_;
    return std::nullopt;
}

void Lane::set_handed_below(std::uint64_t number) {
    if (number == state_.handed_below) {
        return;
    }
    const bool lowered = number < state_.handed_below;
    state_.handed_below = number;
    save();
    if (lowered) {
        handed_below_.reset(std::min(number, handed_below_.synced()));
    }
    handed_below_.set(number);
}

Lanes::Lanes(store::Journal& journal)
    : journal_(journal), expiring_(journal.context(), [this] { expire(); }) {}

Result<> Lanes::load() {
    bool intact = true;
    journal_.scan(store::key(Table::lane).take(), [&](const store::Entry& entry) {
        Decoder in(entry.value.view());
        Lane::State state{std::string(in.text()),
                          static_cast<Priority>(in.number(highest_priority)),
                          in.number(),
                          {in.number(), in.number()},
                          in.number()};
        intact = intact && entry.intact && in.finished();
        last_id_ = store::key_parts(entry.key).fixed();
        const auto id = static_cast<LaneId>(last_id_);
        lanes_.emplace(id, std::make_unique<Lane>(*this, id, std::move(state)));
    });
    if (!intact) {
        return fail(Code::damaged, "the record of a queue is damaged; restore the data folder from a copy");
    }
    expiring_.soon();
    return {};
}

Lane& Lanes::create(std::string queue, Priority priority) {
    const auto id = static_cast<LaneId>(++last_id_);
    auto& lane = lanes_[id] = std::make_unique<Lane>(*this, id, Lane::State{std::move(queue), priority});
    lane->save();
    return *lane;
}

void Lanes::destroy(Lane& lane) {
    lane.room_->remove(lane.state_.usage);
    journal_.erase(lane.key(Table::lane));
    lanes_.erase(lane.id());
}

void Lanes::watch(WallTime expires) {
    expiring_.within(expires - journal_.context().clock());
}

void Lanes::expire() {
    if (awaiting_commit_) {
        return;
    }
    const WallTime now = journal_.context().clock();
    std::string from = store::key(Table::expiry).take();
    const std::string to = store::prefix_end(from);
    for (RemovalBudget budget; budget.left();) {
        const auto entry = journal_.seek(from, to);
        if (!entry) {
            return;
        }
        Decoder parts = store::key_parts(entry->key);
        const WallTime expires{Duration(parts.fixed())};
        if (expires > now) {
            watch(expires);
            return;
        }
        const auto found = lanes_.find(static_cast<LaneId>(parts.fixed()));
        const std::uint64_t number = parts.fixed();
        Lane* lane = found == lanes_.end() ? nullptr : found->second.get();
        if (lane != nullptr && number >= lane->synced_end() && number < lane->state_.end) {
            break;  // not synced yet, so not readable
        }
        from = entry->key + '\0';
        journal_.erase(entry->key);
        const auto stored = lane != nullptr ? lane->at(number) : std::nullopt;
        budget.spend(stored ? stored->message.body.bytes.size() : 0);
        if (stored && stored->message.expired(now)) {
            lane->owner_->on_expired(lane->state_.priority, *stored);
        }
    }
    awaiting_commit_ = true;
    journal_.after_commit(lifeline_.guard([this] {
        awaiting_commit_ = false;
        expiring_.soon();
    }));
}

}  // namespace ferry::queue
