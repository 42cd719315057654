// failures:  | number: failed deliveries | and if it is set, flag: suspect |
// The record's presence means that the message may have been seen. It is separate from the message's record,
// which is never rewritten.
#include "queue/delivery/subqueue.hpp"

#include <algorithm>

namespace ferry::queue {

using store::Table;

Subqueue::Subqueue(store::Database& database, Partition& partition)
    : database_(database), partition_(partition), seen_below_(partition.state().delivered_watermark) {
    database_.scan(partition.key(Table::failures), [&](const store::Entry& entry) {
        Decoder parts = store::key_parts(entry.key);
        parts.fixed();
        const std::uint64_t number = parts.fixed();
        Attempts& found = attempts_[number] = {.seen = true};
        if (entry.intact) {
            Decoder in(entry.value.view());
            found.failed = static_cast<std::uint32_t>(in.number(UINT32_MAX));
            found.suspect = in.more() && in.flag();
        }
        recorded_.insert(number);
        if (found.alarming()) {
            alarming_.insert(number);
        }
    });
}

void Subqueue::look_again(std::uint64_t number) {
    constexpr std::size_t max_returns = 64;
    const std::uint64_t count = returns_.empty() ? 1 : returns_.back().first + 1;
    while (!returns_.empty() && returns_.back().second >= number) {
        returns_.pop_back();
    }
    returns_.emplace_back(count, number);
    // Merging the two oldest entries only makes an idle cursor look further back.
    if (returns_.size() > max_returns) {
        returns_[1].second = returns_[0].second;
        returns_.erase(returns_.begin());
    }
}

void Subqueue::update(ConsumerCursor& view) const {
    if (!returns_.empty() && view.returns_seen < returns_.back().first) {
        const auto since = std::ranges::upper_bound(returns_, std::pair(view.returns_seen, unlimited));
        view.returned_from = std::min(view.returned_from, since->second);
        view.returns_seen = returns_.back().first;
    }
    if (std::exchange(view.rewinds_seen, rewinds_) != rewinds_) {
        view.cursor = std::min(view.cursor, view.foreign_from);
        view.returned_from = std::min(view.returned_from, std::exchange(view.foreign_from, unlimited));
    }
}

std::optional<PartitionEntry> Subqueue::peek(ConsumerCursor& view) {
    const bool leads = view.cursor <= next_;
    view.cursor = std::max(view.cursor, next_);
    auto back = returned_.lower_bound(view.returned_from);
    while (back != returned_.end() && *back < view.cursor && !partition_.at(*back)) {
        back = returned_.erase(back);
    }
    return back != returned_.end() && *back < view.cursor ? partition_.at(*back) : peek_new(view, leads);
}

std::optional<PartitionEntry> Subqueue::peek_new(ConsumerCursor& view, bool leads) {
    const auto first_unleased = [&] {
        while (view.cursor < leased_below_ && leased_.contains(view.cursor)) {
            ++view.cursor;
        }
        return partition_.first(view.cursor);
    };
    std::optional<PartitionEntry> stored = first_unleased();
    while (stored && stored->number != view.cursor && leased_.contains(stored->number)) {
        view.cursor = stored->number;
        stored = first_unleased();
    }
    view.cursor = stored ? stored->number : std::max(view.cursor, partition_.synced_end());
    next_ = leads ? view.cursor : next_;
    return stored;
}

void Subqueue::lease(std::uint64_t number, std::uint64_t group) {
    returned_.erase(number);
    leased_.emplace_hint(leased_.end(), number, group);
    leased_below_ = std::max(leased_below_, number + 1);
    next_ += number == next_ ? 1 : 0;
}

void Subqueue::give_back(std::uint64_t number, std::optional<Instant> not_before) {
    if (const auto lease = leased_.find(number); not_before && lease != leased_.end()) {
        backoffs_[number] = {*not_before, lease->second};
        backoff_ends_.emplace(*not_before, number);
        if (lease->second != 0) {
            backoff_groups_.insert(lease->second);
        }
    }
    leased_.erase(number);
    returned_.insert(number);
}

void Subqueue::forget(std::uint64_t number) {
    // Most messages are settled oldest first, which needs no search.
    if (!leased_.empty() && leased_.begin()->first == number) {
        leased_.erase(leased_.begin());
    } else {
        leased_.erase(number);
    }
    returned_.erase(number);
    end_backoff(number);
    attempts_.erase(number);
    alarming_.erase(number);
    if (recorded_.erase(number) > 0) {
        database_.erase(partition_.key(Table::failures, number));
    }
}

void Subqueue::set_attempts(const PartitionEntry& stored, const Attempts& attempts) {
    const Attempts before = std::exchange(attempts_[stored.number], attempts);
    if (attempts.alarming()) {
        alarming_.insert(stored.number);
    }
    if (stored.message.persistent && (attempts.failed != before.failed || attempts.seen != before.seen ||
                                      attempts.suspect != before.suspect)) {
        Encoder out;
        out.number(attempts.failed);
        if (attempts.suspect) {
            out.flag(true);
        }
        recorded_.insert(stored.number);
        database_.put(partition_.key(Table::failures, stored.number), out.take());
    }
}

std::uint32_t Subqueue::failures(const PartitionEntry& stored) const {
    const Attempts so_far = attempts(stored.number);
    const bool maybe_seen = stored.number < seen_below_ || stored.message.envelope.redelivered;
    return std::max<std::uint32_t>(so_far.failed, so_far.seen ? 1 : 0) + (maybe_seen ? 1 : 0);
}

Subqueue::Backoff* Subqueue::backoff(std::uint64_t number) {
    const auto found = backoffs_.find(number);
    return found == backoffs_.end() ? nullptr : &found->second;
}

std::optional<Instant> Subqueue::next_backoff_end() const {
    return backoff_ends_.empty() ? std::nullopt : std::optional(backoff_ends_.begin()->first);
}

std::vector<std::uint64_t> Subqueue::end_backoffs(Instant now) {
    std::vector<std::uint64_t> ended;
    while (!backoff_ends_.empty() && backoff_ends_.begin()->first <= now) {
        end_backoff(ended.emplace_back(backoff_ends_.begin()->second));
    }
    return ended;
}

void Subqueue::end_backoff(std::uint64_t number) {
    if (const auto ended = backoffs_.extract(number)) {
        backoff_ends_.erase({ended.mapped().until, number});
        if (ended.mapped().group != 0) {
            backoff_groups_.erase(backoff_groups_.find(ended.mapped().group));
        }
    }
}

void Subqueue::remove_waiter(const Receiver& receiver) {
    for (auto& [number, entry] : backoffs_) {
        if (entry.waiter == &receiver) {
            entry.waiter = nullptr;
        }
    }
}

// The watermark is committed with the put or the acknowledgement, so a delivery seldom waits for its own
// sync.
void Subqueue::advance_watermark(std::uint64_t credit, std::uint64_t number) {
    const Partition::State& state = partition_.state();
    const std::uint64_t mark = std::min(state.end, std::max({number, next_, leased_below_}) + credit);
    if (credit > 0 && mark > state.delivered_watermark && state.usage.messages > 0) {
        partition_.set_delivered_watermark(mark);
    }
}

void Subqueue::reset_watermark() {
    if (leased_.empty()) {
        partition_.set_delivered_watermark(seen_below_);
    }
}

// This advances `next_` over gaps. Otherwise every drop from a full queue would scan all earlier drops again.
std::uint64_t Subqueue::lowest_unheld() {
    for (bool held = true; held; next_ += held ? 1 : 0) {
        const auto stored = partition_.first_even_unsynced(next_);
        next_ = stored ? stored->number : partition_.state().end;
        held = stored && leased_.contains(next_);
    }
    return returned_.empty() ? next_ : std::min(next_, *returned_.begin());
}

}  // namespace ferry::queue
