// failures:  | number: failed deliveries |   apart from the message, which is never rewritten
#include "queue/tier.hpp"

#include <algorithm>

namespace ferry::queue {

using store::Table;

Tier::Tier(store::Journal& journal, Lane& lane)
    : journal_(journal), lane_(lane), seen_below_(lane.state().handed_below) {
    journal_.scan(lane.key(Table::failures), [&](const store::Entry& entry) {
        Decoder parts = store::key_parts(entry.key);
        parts.fixed();
        const std::uint64_t count = entry.intact ? Decoder(entry.value.view()).number(UINT32_MAX) : 1;
        attempts_[parts.fixed()] = {.failed = static_cast<std::uint32_t>(count), .recorded = true};
    });
}

std::optional<Numbered> Tier::peek(View& view) {
    const bool leads = view.cursor <= next_;
    view.cursor = std::max(view.cursor, next_);
    for (auto back = returned_.lower_bound(view.returned_from);
         back != returned_.end() && *back < view.cursor; back = returned_.erase(back)) {
        if (auto stored = lane_.at(*back)) {
            return stored;
        }
    }
    std::optional<Numbered> stored;
    do {
        while (leased_.contains(view.cursor)) {
            ++view.cursor;
        }
        stored = lane_.first(view.cursor);
        view.cursor = stored ? stored->number : std::max(view.cursor, lane_.synced_end());
    } while (stored && leased_.contains(stored->number));
    next_ = leads ? view.cursor : next_;
    return stored;
}

void Tier::lease(std::uint64_t number, std::uint64_t group) {
    returned_.erase(number);
    leased_.emplace(number, group);
    leased_below_ = std::max(leased_below_, number + 1);
    next_ += number == next_ ? 1 : 0;
}

void Tier::give_back(std::uint64_t number) {
    leased_.erase(number);
    returned_.insert(number);
}

void Tier::remove(const Numbered& stored) {
    lane_.remove(stored);
    forget(stored.number);
}

void Tier::forget(std::uint64_t number) {
    leased_.erase(number);
    returned_.erase(number);
    if (const auto attempts = attempts_.extract(number); attempts && attempts.mapped().recorded) {
        journal_.erase(lane_.key(Table::failures, number));
    }
}

std::uint64_t Tier::count_failure(const Numbered& stored) {
    Attempts& attempts = attempts_[stored.number];
    attempts.failed += attempts.failed < UINT32_MAX - 1 ? 1 : 0;
    if (stored.message.persistent) {
        attempts.recorded = true;
        journal_.put(lane_.key(Table::failures, stored.number), Encoder().number(attempts.failed).take());
    }
    return std::uint64_t{attempts.failed} + attempts.declined;
}

std::uint64_t Tier::count_declined(std::uint64_t number) {
    Attempts& attempts = attempts_[number];
    return std::uint64_t{attempts.failed} + ++attempts.declined;
}

std::uint32_t Tier::failures(std::uint64_t number) const {
    const auto attempts = attempts_.find(number);
    return (attempts == attempts_.end() ? 0 : attempts->second.failed) + (number < seen_below_ ? 1 : 0);
}

// The mark rides on the commit of the put or the acknowledgement, so a delivery seldom waits for it.
void Tier::mark_ahead(std::uint64_t credit, std::uint64_t number) {
    const Lane::State& state = lane_.state();
    const std::uint64_t mark = std::min(state.end, std::max({number, next_, leased_below_}) + credit);
    if (credit > 0 && mark > state.handed_below && state.usage.messages > 0) {
        lane_.set_handed_below(mark);
    }
}

void Tier::withdraw_mark() {
    if (leased_.empty()) {
        lane_.set_handed_below(seen_below_);
    }
}

// It moves `next_` over gaps, or a full queue would walk all that it has dropped for each further drop.
std::uint64_t Tier::lowest_unheld() {
    for (bool held = true; held; next_ += held ? 1 : 0) {
        const auto stored = lane_.first_even_unsynced(next_);
        next_ = stored ? stored->number : lane_.state().end;
        held = stored && leased_.contains(next_);
    }
    return returned_.empty() ? next_ : std::min(next_, *returned_.begin());
}

}  // namespace ferry::queue
