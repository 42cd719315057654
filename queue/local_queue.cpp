// failures:  | number: failed deliveries |   apart from the message, which is never rewritten
#include "queue/local_queue.hpp"

#include <algorithm>

namespace ferry::queue {

using store::Table;

LocalQueue::LocalQueue(store::Journal& journal, Lanes& lanes, Space& space, std::string name,
                       config::Queue settings, Bury bury)
    : journal_(journal),
      lanes_(lanes),
      room_(space, std::move(name), std::move(settings)),
      bury_(std::move(bury)),
      waking_(journal.context(), [this] { wake_receivers(); }) {}

void LocalQueue::adopt(Lane& lane) {
    lane.attach(*this, room_);
    Level& level = levels_[lane.state().priority];
    level.lane = &lane;
    level.seen_below = lane.state().handed_below;
    journal_.scan(lane.key(Table::failures), [&](const store::Entry& entry) {
        Decoder parts = store::key_parts(entry.key);
        parts.fixed();
        const std::uint64_t count = entry.intact ? Decoder(entry.value.view()).number(UINT32_MAX) : 1;
        level.failures[parts.fixed()] = static_cast<std::uint32_t>(count);
    });
}

void LocalQueue::put(Priority priority, const Message& message) {
    if (!levels_.contains(priority)) {
        adopt(lanes_.create(room_.name(), priority));
    }
    Level& level = levels_.at(priority);
    level.lane->append(message);
    mark_ahead(level, level.next);
}

void LocalQueue::drop_oldest() {
    for (auto& [priority, level] : levels_) {
        if (const auto oldest = peek(level)) {
            remove({priority, *oldest});
            return;
        }
    }
}

// The mark rides on the commit of the put or the acknowledgement, so a delivery seldom waits for it.
void LocalQueue::mark_ahead(Level& level, std::uint64_t from) const {
    const std::uint64_t mark = std::min(level.lane->state().end, from + credit_);
    if (credit_ > 0 && mark > level.lane->state().handed_below && level.lane->state().usage.messages > 0) {
        level.lane->set_handed_below(mark);
    }
}

void LocalQueue::attach(Receiver& receiver) {
    receivers_.push_back(&receiver);
}

void LocalQueue::detach(Receiver& receiver) {
    set_credit(receiver, 0);
    receivers_.remove(&receiver);
    if (receivers_.empty()) {
        for (auto& [priority, level] : levels_) {
            level.lane->set_handed_below(level.seen_below);
        }
    }
}

void LocalQueue::set_credit(Receiver& receiver, std::uint64_t credit) {
    credit = std::min<std::uint64_t>(credit, UINT32_MAX);
    credit_ = credit_ - receiver.credit + credit;
    receiver.credit = credit;
    for (auto& [priority, level] : levels_) {
        mark_ahead(level, level.next);
    }
}

std::optional<Numbered> LocalQueue::peek(Level& level) {
    for (; !level.returned.empty(); level.returned.erase(level.returned.begin())) {
        if (auto stored = level.lane->at(*level.returned.begin())) {
            return stored;
        }
    }
    auto stored = level.lane->first(level.next);
    level.next = stored ? stored->number : level.lane->synced_end();
    return stored;
}

std::optional<Lease> LocalQueue::take(Receiver& receiver) {
    held_up_ = burying_;
    if (receiver.credit == 0 || burying_) {
        return std::nullopt;
    }
    RemovalBudget budget;
    for (auto& [priority, level] : levels_) {
        auto stored = peek(level);
        for (; stored && stored->message.expired(journal_.context().clock()); stored = peek(level)) {
            if (!budget.left()) {
                held_up_ = burying_ = true;
                journal_.after_commit(lifeline_.guard([this] {
                    burying_ = false;
                    waking_.soon();
                }));
                return std::nullopt;
            }
            budget.spend(stored->message.body.bytes.size());
            on_expired(priority, *stored);
        }
        if (!stored) {
            continue;
        }
        const std::uint64_t number = stored->number;
        if (!level.lane->may_hand_out(number)) {
            mark_ahead(level, number);
            held_up_ = true;
            return std::nullopt;
        }
        level.returned.erase(number);
        level.next = std::max(level.next, number + 1);
        --receiver.credit;
        --credit_;
        const auto failures = level.failures.find(number);
        const std::uint32_t counted = failures == level.failures.end() ? 0 : failures->second;
        return Lease{priority, std::move(*stored), counted + (number < level.seen_below ? 1 : 0)};
    }
    return std::nullopt;
}

void LocalQueue::forget(Level& level, std::uint64_t number) {
    level.returned.erase(number);
    if (level.failures.erase(number) > 0) {
        journal_.erase(level.lane->key(Table::failures, number));
    }
}

std::optional<Message> LocalQueue::reread(const Lease& lease) {
    auto stored = levels_.at(lease.priority).lane->at(lease.stored.number);
    return stored ? std::optional(std::move(stored->message)) : std::nullopt;
}

void LocalQueue::remove(const Lease& lease) {
    Level& level = levels_.at(lease.priority);
    level.lane->remove(lease.stored);
    forget(level, lease.stored.number);
}

void LocalQueue::give_back(const Lease& lease, bool failed) {
    Level& level = levels_.at(lease.priority);
    const std::uint64_t number = lease.stored.number;
    level.returned.insert(number);
    if (lease.stored.message.expired(journal_.context().clock())) {
        on_expired(lease.priority, lease.stored);
        return;
    }
    if (failed) {
        journal_.put(level.lane->key(Table::failures, number),
                     Encoder().number(++level.failures[number]).take());
    }
    waking_.soon();
}

void LocalQueue::reject(const Lease& lease, std::string reason) {
    if (room_.name() == dead_letters_queue) {
        give_back(lease, true);  // there is nowhere further for it to go
        return;
    }
    if (auto message = reread(lease)) {
        bury_(std::move(*message), room_.name(), std::move(reason));
        remove(lease);
    }
}

void LocalQueue::quarantine(const Lease& lease, const Error& why) {
    Level& level = levels_.at(lease.priority);
    level.lane->quarantine(lease.stored, why);
    forget(level, lease.stored.number);
}

// A leased message is its receiver's to settle; it expires when it comes back.
void LocalQueue::on_expired(Priority priority, const Numbered& expired) {
    const Level& level = levels_.at(priority);
    if (expired.number >= level.next || level.returned.contains(expired.number)) {
        reject({priority, expired}, "expired: its time to live ran out before it was received");
    }
}

std::optional<WallTime> LocalQueue::oldest() {
    std::optional<WallTime> oldest;
    for (auto& [priority, level] : levels_) {
        if (const auto stored = level.lane->first(0)) {
            oldest = std::min(oldest.value_or(WallTime::max()), stored->message.accepted);
        }
    }
    return oldest;
}

void LocalQueue::wake_receivers() {
    if (receivers_.empty()) {
        return;
    }
    // A different receiver is first each time, so that they share the work.
    receivers_.splice(receivers_.end(), receivers_, receivers_.begin());
    for (const Receiver* receiver : receivers_) {
        if (receiver->credit > 0) {
            receiver->wake();
        }
    }
}

}  // namespace ferry::queue
