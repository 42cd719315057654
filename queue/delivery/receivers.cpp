#include "queue/delivery/receivers.hpp"

namespace ferry::queue {
namespace {

// How long a woken receiver has to answer before the next is woken too.
constexpr Duration wake_timeout = 2ms;
constexpr std::size_t max_wake_count = 256;
constexpr std::size_t max_cached_cursor_bytes = 2 * mebibyte;
constexpr std::size_t cached_cursor_overhead_bytes = 512;

bool has_receiver_to_wake(const Selection& selection) {
    return !selection.waiting.empty() && selection.waiting.begin()->first < selection.wake_below;
}

}  // namespace

void Receivers::add(Receiver& receiver) {
    receiver.id = ++last_id_;
    all_.emplace(receiver.id, &receiver);
    Selection& selection = active_[std::string(receiver.selector.text())];
    if (selection.receivers++ == 0) {
        open(selection, receiver.selector);
    }
    receiver.selection = &selection;
    receiver.wake();
}

void Receivers::remove(Receiver& receiver) {
    Selection& selection = *receiver.selection;
    all_.erase(receiver.id);
    blocked_.erase(receiver.id);
    selection.waiting.erase(receiver.ticket);
    if (--selection.receivers == 0) {
        close(selection);
    } else {
        pass_on(selection);
    }
}

void Receivers::open(Selection& selection, const amqp::Selector& selector) {
    selection.id = ++last_id_;
    selection.selector = selector;
    selection.unmatched_from = offered_below_;
    if (const auto found = cached_by_selector_.extract(selector.text())) {
        selection.cursors = std::move(found.mapped()->cursors);
        selection.has_skipped = true;
        cached_bytes_ -= selector.text().size() + cached_cursor_overhead_bytes;
        cached_.erase(found.mapped());
    }
    const auto equality = selector.equality();
    (equality ? indexed_[equality->field][equality->constant] : unindexed_).emplace(selection.id, &selection);
}

void Receivers::close(Selection& selection) {
    if (const auto equality = selection.selector.equality()) {
        auto& constants = indexed_.at(equality->field);
        Selections& selections = constants.at(equality->constant);
        selections.erase(selection.id);
        if (selections.empty()) {
            constants.erase(equality->constant);
        }
        if (constants.empty()) {
            indexed_.erase(equality->field);
        }
    }
    for (Selections* selections : {&unindexed_, &alerted_, &group_waiters_}) {
        selections->erase(selection.id);
    }
    if (selection.has_skipped) {
        cache(selection);
    }
    active_.erase(active_.find(selection.selector.text()));
}

void Receivers::cache(Selection& selection) {
    const auto entry =
        cached_.insert(cached_.end(), {std::string(selection.selector.text()), std::move(selection.cursors)});
    cached_by_selector_.emplace(entry->selector, entry);
    cached_bytes_ += entry->selector.size() + cached_cursor_overhead_bytes;
    while (cached_bytes_ > max_cached_cursor_bytes) {
        cached_bytes_ -= cached_.front().selector.size() + cached_cursor_overhead_bytes;
        cached_by_selector_.erase(cached_.front().selector);
        cached_.pop_front();
    }
}

void Receivers::note(Receiver& receiver, Attempt attempt) {
    Selection& selection = *receiver.selection;
    blocked_.erase(receiver.id);
    if (attempt == Attempt::exhausted) {
        selection.wake_below = 0;
        selection.wake_count = 1;
        selection.waiting.emplace(receiver.ticket, &receiver);  // it keeps its place
        return;
    }
    if (attempt == Attempt::served && receiver.credit > 0 && receiver.ticket == last_id_ &&
        receiver.ticket >= selection.wake_below && selection.waiting.contains(receiver.ticket)) {
        return;  // it is already last in line, and is not to be woken
    }
    selection.waiting.erase(receiver.ticket);
    if (attempt == Attempt::blocked) {
        blocked_.emplace(receiver.id, &receiver);
    } else if (receiver.credit > 0) {
        enlist(receiver);
    }
    if (attempt == Attempt::paused) {
        selection.wake_below = last_id_ + 1;
        alerted_.emplace(selection.id, &selection);
    } else if (attempt == Attempt::served ? receiver.credit == 0 : !receiver.held_up) {
        pass_on(selection);
    }
}

void Receivers::note_credit(Receiver& receiver) {
    Selection& selection = *receiver.selection;
    if (receiver.credit == 0) {
        blocked_.erase(receiver.id);
        selection.waiting.erase(receiver.ticket);
        pass_on(selection);
    } else if (!selection.waiting.contains(receiver.ticket) && !blocked_.contains(receiver.id)) {
        enlist(receiver);
    }
}

void Receivers::enlist(Receiver& receiver) {
    receiver.ticket = ++last_id_;
    receiver.selection->waiting.emplace(receiver.ticket, &receiver);
}

void Receivers::pass_on(Selection& selection) {
    if (has_receiver_to_wake(selection)) {
        alerted_.emplace(selection.id, &selection);
        due_.soon();
    }
}

void Receivers::alert(Selection& selection) {
    selection.wake_below = last_id_ + 1;
    pass_on(selection);
}

std::size_t Receivers::offer(Subqueue& subqueue, const PartitionEntry& stored, bool is_new) {
    const Priority priority = subqueue.partition().state().priority;
    const amqp::Head head = stored.message.read_head();
    const std::uint32_t failures = subqueue.failures(stored);
    std::size_t cost = stored.message.start().size();
    const auto offer_to = [&](const Selections& selections) {
        for (const auto& [id, selection] : selections) {
            cost += selection->selector.cost(stored.message.start().size());
            if (!selection->selector.selects(head, failures)) {
                continue;
            }
            if (is_new) {
                shared_cursor(*selection, priority);
                selection->unmatched_from.at(priority) = stored.number + 1;
            }
            alert(*selection);
        }
    };
    offer_to(unindexed_);
    for (const auto& [field, constants] : indexed_) {
        const amqp::Selector& any = constants.begin()->second.begin()->second->selector;
        cost += stored.message.start().size();
        if (const auto found = constants.find(any.equality_value(head, failures)); found != constants.end()) {
            offer_to(found->second);
        }
    }
    return cost;
}

void Receivers::offer_unread(Priority priority, std::uint64_t end) {
    offered_below(priority) = end;
    for (auto& [text, selection] : active_) {
        selection.unmatched_from.at(priority) = end;
        alert(selection);
    }
}

ConsumerCursor& Receivers::shared_cursor(Selection& selection, Priority priority) {
    ConsumerCursor& shared = selection.cursors[priority];
    if (shared.cursor >= selection.unmatched_from.at(priority) && shared.cursor < offered_below(priority)) {
        shared.cursor = offered_below(priority);
        selection.has_skipped = true;
    }
    return shared;
}

void Receivers::alert_all() {
    for (auto& [text, selection] : active_) {
        alert(selection);
    }
}

void Receivers::alert_group_waiters() {
    for (const auto& [id, selection] : std::exchange(group_waiters_, {})) {
        alert(*selection);
    }
}

void Receivers::wake_next() {
    due_.cancel();
    for (auto entry = alerted_.begin(); entry != alerted_.end();) {
        Selection& selection = *entry->second;
        std::size_t woken = 0;
        for (; woken < selection.wake_count && has_receiver_to_wake(selection); ++woken) {
            selection.waiting.begin()->second->wake();
            selection.waiting.erase(selection.waiting.begin());
        }
        if (has_receiver_to_wake(selection)) {
            selection.wake_count = std::min(2 * woken, max_wake_count);
            due_.within(wake_timeout);
            ++entry;
        } else {
            selection.wake_count = 1;
            entry = alerted_.erase(entry);
        }
    }
}

void Receivers::wake_blocked() {
    for (const auto& [id, receiver] : std::exchange(blocked_, {})) {
        receiver->wake();
    }
}

void Receivers::wake_all() {
    for (const auto& [id, receiver] : all_) {
        receiver->wake();
    }
}

}  // namespace ferry::queue
