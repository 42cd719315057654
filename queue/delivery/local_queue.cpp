#include "queue/delivery/local_queue.hpp"

#include <algorithm>

#include "common/base/backoff.hpp"
#include "common/base/checksum.hpp"
#include "common/base/text.hpp"

namespace ferry::queue {
namespace {

const ReasonCode<1> too_many_deliveries{"too-many-deliveries",
                                        "no receiver accepted it (max_deliveries: {limit})",
                                        "没有接收方接受该消息（max_deliveries: {limit}）"};
const ReasonCode<1> expired_before_received{"expired-before-received", "{cause} before it was received",
                                            "{cause}，未被接收"};

constexpr std::size_t usual_max_groups = 100'000;
constexpr std::uint64_t examined_per_unit_of_work = 4;
constexpr std::uint64_t min_examined = 32;  // by a receiver in a busy turn
constexpr Duration first_backoff = 250ms;
constexpr Duration max_backoff = 30s;
constexpr std::uint32_t failures_without_backoff = 2;
// With this many messages in backoff, the receivers are at fault. Delivery pauses, or they would fail the
// whole queue.
constexpr std::size_t max_backoffs = 4096;
// Isolation has a time limit, or a receiver that settles in batches would wait forever for the rest of its
// batch.
constexpr Duration max_isolation = 5s;

std::uint64_t group_of(const Message& message) {
    const std::string_view name = amqp::group_in(message.start().view());
    return name.empty() ? 0 : checksum(name) | 1;
}

bool selects(const Receiver& receiver, const Message& message, std::uint32_t failures) {
    return receiver.selector.empty() || receiver.selector.selects(message.read_head(), failures);
}

bool has_declined(const Receiver& receiver, const Subqueue& subqueue, std::uint64_t number) {
    const auto view = receiver.cursors.find(subqueue.partition().state().priority);
    return view != receiver.cursors.end() && view->second.unwanted.contains(number);
}

bool has_declined_any(const Receiver& receiver) {
    return std::ranges::any_of(receiver.cursors,
                               [](const auto& view) { return !view.second.unwanted.empty(); });
}

void notify(const LocalQueue::Observers& observers) {
    for (const auto& observer : observers) {
        observer();
    }
}

// A receiver's own cursor, and the cursor of its selection. The shared cursor moves only with a receiver that
// stands at the same place, and passes no message that another receiver of the selection could miss.
class CursorPair {
public:
    CursorPair(Subqueue& subqueue, ConsumerCursor& own, ConsumerCursor& shared)
        : subqueue_(subqueue), own_(own), shared_(shared) {
        subqueue.update(own);
        subqueue.update(shared);
        own.cursor = std::max(own.cursor, shared.cursor);
        own.returned_from = std::max(own.returned_from, shared.returned_from);
    }

    std::optional<PartitionEntry> peek() {
        const bool together = own_.cursor == shared_.cursor;
        auto stored = subqueue_.peek(own_);
        shared_.cursor = together ? own_.cursor : shared_.cursor;
        return stored;
    }

    void pass_over(std::uint64_t number, bool refused_by_selector) {
        if (number < own_.cursor) {
            if (refused_by_selector && own_.returned_from == shared_.returned_from) {
                shared_.returned_from = number + 1;
            }
            own_.returned_from = number + 1;
            return;
        }
        if (own_.cursor == shared_.cursor && (refused_by_selector || subqueue_.is_returned(number))) {
            shared_.cursor = number + 1;
        }
        own_.cursor = number + 1;
    }

private:
    Subqueue& subqueue_;
    ConsumerCursor& own_;
    ConsumerCursor& shared_;
};

}  // namespace

void Lease::release_bytes() {
    Message& message = stored.message;
    message.head = head_bytes > 0 && head_bytes <= 2 * kibibyte
                       ? Bytes(std::string(message.start().view().substr(0, head_bytes)))
                       : Bytes();
    message.body.bytes = {};
}

LocalQueue::LocalQueue(store::Database& database, Partitions& partitions, Retention& retention,
                       NodeQuota& node_quota, MessageLifecycle& lifecycle, std::string name,
                       config::Queue settings)
    : database_(database),
      partitions_(partitions),
      retention_(retention),
      lifecycle_(lifecycle),
      quota_(node_quota, std::move(name), std::move(settings)),
      transient_(quota_.name().starts_with(temporary_prefix)),
      receivers_(database.context(), [this] { dispatch(); }),
      max_groups_(usual_max_groups),
      ending_waits_(database.context(), [this] { end_waits(); }) {}

void LocalQueue::adopt(Partition& partition) {
    partition.attach(*this, quota_);
    if (partition.state().delayed) {
        delayed_[partition.state().priority] = &partition;
    } else {
        subqueues_.try_emplace(partition.state().priority, database_, partition);
        receivers_.offered_below(partition.state().priority) = partition.synced_end();
    }
}

void LocalQueue::close() {
    closed_ = true;
    if (const std::uint64_t count = quota_.stored().messages; count > 0) {
        database_.context().raise({"message.dropped",
                                   transient_ ? Level::info : Level::warning,
                                   fmt::format("queue {} has been removed with {} message{} in it",
                                               quote(name()), count, count == 1 ? "" : "s"),
                                   {{"queue", name()}, {"reason", "queue-removed"}, {"count", count}}});
    }
    quota_.lift_limits();
    subqueues_.clear();
    delayed_.clear();
    for (Partition* partition : partitions_.of(name())) {
        partitions_.abandon(*partition);
    }
    to_offer_.clear();
    receivers_.wake_all();
    notify(arrival_observers_);
    changed();
}

void LocalQueue::change(config::Queue settings) {
    if (settings != quota_.settings()) {
        quota_.change(std::move(settings));
        changed();
    }
}

void LocalQueue::set_stopped(bool stopped) {
    stopped_ = stopped;
    changed();
}

void LocalQueue::put(Priority priority, Message&& message) {
    message.persistent = message.persistent && !transient_;
    // A message that is already due must not overtake due messages that are still in the delayed partition.
    const bool others_wait = delayed_.contains(priority) && delayed_.at(priority)->depth() > 0;
    if (message.due && *message.due <= database_.context().clock() && !others_wait) {
        message.due.reset();
    }
    if (message.due ? !delayed_.contains(priority) : !subqueues_.contains(priority)) {
        adopt(partitions_.create(name(), priority, message.due.has_value()));
    }
    if (message.due) {
        delayed_.at(priority)->append(message);
        return;
    }
    Subqueue& subqueue = subqueues_.at(priority);
    subqueue.partition().append(message);
    subqueue.advance_watermark(credit_);
}

void LocalQueue::attach(Receiver& receiver) {
    receivers_.add(receiver);
    notify(observers_);
}

void LocalQueue::detach(Receiver& receiver) {
    set_credit(receiver, 0);
    receivers_.remove(receiver);
    for (const std::uint64_t group : receiver.groups) {
        const auto [first, last] = groups_.equal_range(group);
        groups_.erase(
            std::find_if(first, last, [&](const auto& owner) { return owner.second == &receiver; }));
    }
    if (!receiver.groups.empty()) {
        rewind_cursors();
    }
    for (auto& [priority, subqueue] : subqueues_) {
        if (receiver.waited_for_backoff) {
            subqueue.remove_waiter(receiver);
        }
        if (receivers_.size() == 0) {
            subqueue.reset_watermark();
        }
    }
    notify(observers_);
}

void LocalQueue::set_credit(Receiver& receiver, std::uint64_t credit) {
    credit = std::min<std::uint64_t>(credit, UINT32_MAX);
    credit_ = credit_ - receiver.credit + credit;
    receiver.credit = credit;
    receivers_.note_credit(receiver);
    for (auto& [priority, subqueue] : subqueues_) {
        subqueue.advance_watermark(credit_);
    }
}

// Leased messages cannot be dropped, so receivers must not hold more than the queue's limit.
bool LocalQueue::paused() const {
    return dead_lettering_ || stopped_ || (quota_.drops() && held() >= quota_.settings().max_messages);
}

std::unique_ptr<Lease> LocalQueue::take(Receiver& receiver) {
    using Attempt = Receivers::Attempt;
    receiver.held_up = dead_lettering_;
    if (receiver.credit == 0) {
        return nullptr;
    }
    if (paused()) {
        // The others skip a group's messages, so its receiver must not depend on them to be woken.
        receivers_.note(receiver,
                        receiver.held_up || !receiver.groups.empty() ? Attempt::blocked : Attempt::paused);
        return nullptr;
    }
    if (receiver.held() == 0) {
        receiver.isolating = false;
        receiver.isolation_end.reset();
    }
    bool waits = receiver.isolating && waits_for_isolation(receiver);
    bool saw_all = true;
    RemovalBudget budget;
    for (auto entry = subqueues_.begin(); entry != subqueues_.end() && !waits && !receiver.held_up; ++entry) {
        if (entry->second.backoffs() >= max_backoffs) {
            saw_all = false;
        } else if (auto taken = take_from(entry->second, receiver, budget, waits)) {
            receivers_.note(receiver, Attempt::served);
            return taken;
        }
    }
    if (waits || receiver.held_up || !saw_all) {
        receivers_.note(receiver, Attempt::blocked);
    } else {
        receivers_.note(receiver, has_declined_any(receiver) ? Attempt::unserved : Attempt::exhausted);
    }
    return nullptr;
}

// The budgets also bound scanning, so that selectors on a deep queue do not stall the event loop.
std::unique_ptr<Lease> LocalQueue::take_from(Subqueue& subqueue, Receiver& receiver, RemovalBudget& budget,
                                             bool& waits) {
    const Priority priority = subqueue.partition().state().priority;
    ConsumerCursor& view = receiver.cursors[priority];
    CursorPair cursors(subqueue, view, receivers_.shared_cursor(*receiver.selection, priority));
    TurnBudget& turn = database_.context().turn;
    for (std::uint64_t examined = 1; auto stored = cursors.peek(); ++examined) {
        const std::uint64_t number = stored->number;
        const bool expired = subqueue.partition().expired(stored->message);
        turn.spend(examined % examined_per_unit_of_work == 0 ? 1 : 0);
        if (!budget.left() || (examined > min_examined && !turn.left())) {
            receiver.held_up = true;
            expired ? await_commit(receiver) : receiver.wake();
            return nullptr;
        }
        budget.spend(receiver.selector.cost(stored->message.start().size()));
        if (expired) {
            expire(subqueue.partition(), *stored);
            continue;
        }
        const bool selected = selects(receiver, stored->message, subqueue.failures(*stored));
        const std::uint64_t group = selected ? group_of(stored->message) : 0;
        const Choice choice = selected ? choose(subqueue, receiver, *stored, group) : Choice::refuse;
        if (choice == Choice::wait) {
            waits = true;
            return nullptr;
        }
        if (choice == Choice::take) {
            return grant(subqueue, receiver, std::move(*stored), group);
        }
        if (choice == Choice::skip_for_group) {
            view.foreign_from = std::min(view.foreign_from, number);
            receivers_.note_group_skip(receiver);
        }
        receiver.selection->has_skipped = receiver.selection->has_skipped || choice == Choice::refuse;
        cursors.pass_over(number, choice == Choice::refuse);
    }
    return nullptr;
}

std::unique_ptr<Lease> LocalQueue::grant(Subqueue& subqueue, Receiver& receiver, PartitionEntry&& stored,
                                         std::uint64_t group) {
    const std::uint64_t number = stored.number;
    if (!subqueue.partition().may_deliver(stored)) {
        subqueue.advance_watermark(credit_, number);
        database_.expedite(store::Urgency::prompt);
        receiver.held_up = true;
        return nullptr;
    }
    receiver.isolating = receiver.held() == 0 && subqueue.attempts(number).suspect;
    if (subqueue.is_returned(number) || (group != 0 && !receiver.groups.contains(group))) {
        receivers_.wake_blocked();  // the message that one of them waits for may now be this receiver's
    }
    subqueue.lease(number, group);
    assign(group, receiver);
    --receiver.credit;
    --credit_;
    notify(observers_);
    const bool needs_head = stored.message.body.file || !stored.message.envelope.receipts_to.empty();
    const std::size_t head_bytes = needs_head ? stored.message.read_head().body_offset : 0;
    const MessageTag tag = subqueue.partition().tag(stored);
    const std::uint32_t failures = subqueue.failures(stored);
    return std::make_unique<Lease>(subqueue.partition().state().priority, std::move(stored), failures, tag,
                                   head_bytes, receiver.isolating, receiver.backs_off, receiver.leases);
}

LocalQueue::Choice LocalQueue::choose(Subqueue& subqueue, Receiver& receiver, const PartitionEntry& stored,
                                      std::uint64_t group) {
    const std::uint64_t number = stored.number;
    if (has_declined(receiver, subqueue, number)) {
        return Choice::skip;
    }
    for (auto [owner, end] = groups_.equal_range(group); owner != end && owner->second != &receiver;
         ++owner) {
        if (const Receiver& other = *owner->second;
            !has_declined(other, subqueue, number) &&
            selects(other, stored.message, subqueue.failures(stored))) {
            if (other.credit > 0) {
                other.wake();
            }
            return Choice::skip_for_group;
        }
    }
    // A receiver that takes one message at a time relies on their order, so it waits for the backoff. A
    // receiver that prefetches, or any second receiver, already has later messages, so it skips this one.
    if (Subqueue::Backoff* backoff = subqueue.backoff(number)) {
        if (receiver.credit + receiver.held() > 1 ||
            (backoff->waiter != nullptr && backoff->waiter != &receiver)) {
            return Choice::skip;
        }
        backoff->waiter = &receiver;
        receiver.waited_for_backoff = true;
        return Choice::wait;
    }
    if (subqueue.group_backs_off(group)) {
        return Choice::skip_for_group;
    }
    return subqueue.attempts(number).suspect && waits_for_isolation(receiver) ? Choice::wait : Choice::take;
}

bool LocalQueue::waits_for_isolation(Receiver& receiver) {
    if (receiver.held() == 0) {
        return false;
    }
    const Instant now = database_.context().now.instant;
    const Instant end = receiver.isolation_end.value_or(now + max_isolation);
    receiver.isolation_end = end;
    if (now < end) {
        isolating_ = true;
        ending_waits_.within(end - now);
    }
    return now < end;
}

void LocalQueue::end_waits() {
    const Instant now = database_.context().now.instant;
    for (auto& [priority, subqueue] : subqueues_) {
        const std::size_t group_backoffs = subqueue.group_backoffs();
        for (const std::uint64_t number : subqueue.end_backoffs(now)) {
            offer_again(subqueue, number);
        }
        if (subqueue.group_backoffs() < group_backoffs) {
            rewind_cursors();
        }
        if (const auto next = subqueue.next_backoff_end()) {
            ending_waits_.within(*next - now);
        }
    }
    changed();
}

void LocalQueue::await_commit(Receiver& receiver) {
    receiver.held_up = dead_lettering_ = true;
    database_.after_commit(weak_guard_.guard([this] {
        dead_lettering_ = false;
        changed();
    }));
}

// A group with no leased message can move to any receiver, so such groups are forgotten when there are too
// many.
void LocalQueue::assign(std::uint64_t group, Receiver& receiver) {
    if (group == 0 || !receiver.groups.insert(group).second) {
        return;
    }
    groups_.emplace(group, &receiver);
    if (groups_.size() < max_groups_) {
        return;
    }
    decltype(groups_) busy;
    for (const auto& [priority, subqueue] : subqueues_) {
        for (const auto& [number, leased_group] : subqueue.leased()) {
            const auto [from, to] = groups_.equal_range(leased_group);
            busy.insert(from, to);
            groups_.erase(from, to);
        }
    }
    for (const auto& [idle_group, owner] : groups_) {
        owner->groups.erase(idle_group);
    }
    groups_ = std::move(busy);
    max_groups_ = std::max(usual_max_groups, 2 * groups_.size());
    rewind_cursors();
}

void LocalQueue::rewind_cursors() {
    for (auto& [priority, subqueue] : subqueues_) {
        subqueue.rewind_cursors();
    }
    receivers_.alert_group_waiters();
    receivers_.wake_blocked();
}

std::optional<Message> LocalQueue::reread(const Lease& lease) {
    if (closed_) {
        return std::nullopt;
    }
    Subqueue& subqueue = subqueues_.at(lease.priority);
    auto stored = subqueue.partition().at(lease.stored.number);
    if (!stored) {
        subqueue.forget(lease.stored.number);
    }
    return stored ? std::optional(std::move(stored->message)) : std::nullopt;
}

void LocalQueue::consume(const Lease& lease) {
    const bool headless = lease.stored.message.start().size() < lease.head_bytes;
    const auto whole = headless ? reread(lease) : std::nullopt;
    if (closed_ || (headless && !whole)) {
        return;
    }
    lifecycle_.note(Step::consumed, name(), whole ? *whole : lease.stored.message);
    Subqueue& subqueue = subqueues_.at(lease.priority);
    if (retains(lease.stored.message)) {
        retention_.remove_and_keep(subqueue.partition(), lease.stored);
    } else {
        subqueue.partition().remove(lease.stored);
    }
    on_removed(subqueue, lease.stored.number);
}

bool LocalQueue::retains(const Message& message) const {
    return message.origin == database_.context().node && message.forwarder.empty() && !transient_ &&
           quota_.settings().type == config::QueueType::local && retention_.keeps(message);
}

void LocalQueue::give_back(const Lease& lease, Return how) {
    if (closed_) {
        return;
    }
    Subqueue& subqueue = subqueues_.at(lease.priority);
    const std::uint64_t number = lease.stored.number;
    if (subqueue.partition().expired(lease.stored.message)) {
        if (auto message = reread(lease)) {
            expire(subqueue.partition(), {number, std::move(*message)});
        }
        return;
    }
    const std::optional<Instant> not_before =
        how == Return::unseen ? std::nullopt : count_return(subqueue, lease, how);
    if (const std::uint64_t most = quota_.settings().max_deliveries;
        how == Return::failed && subqueue.attempts(number).failed >= most && name() != dead_letters_queue) {
        reject(lease, too_many_deliveries(most));
        return;
    }
    subqueue.give_back(number, not_before);
    offer_again(subqueue, number);
    changed();
}

void LocalQueue::offer_again(Subqueue& subqueue, std::uint64_t number) {
    subqueue.look_again(number);
    if (receivers_.few_selections()) {
        receivers_.alert_all();
    } else {
        to_offer_.emplace(subqueue.partition().state().priority, number);
    }
}

// Counts the returned delivery. Returns the end of the message's backoff, if it gets one.
std::optional<Instant> LocalQueue::count_return(Subqueue& subqueue, const Lease& lease, Return how) {
    const Subqueue::Attempts before = subqueue.attempts(lease.stored.number);
    Subqueue::Attempts after = before;
    after.seen = true;
    after.suspect = before.suspect || how == Return::suspected;
    std::uint32_t returns = 0;
    if (how == Return::failed) {
        after.failed = std::min<std::uint32_t>(before.failed, UINT32_MAX - 2) + 1;
        returns = after.failed - std::min(after.failed, failures_without_backoff);
    } else if (how == Return::postponed) {
        returns = after.postponed = std::min<std::uint32_t>(before.postponed, UINT32_MAX - 1) + 1;
    }
    subqueue.set_attempts(lease.stored, after);
    if (after.alarming() && !before.alarming()) {
        const std::string reason = how == Return::failed ? "failed" : "postponed";
        quota_.node_quota().event_coalescer().post(
            name(), {"message.stuck",
                     Level::warning,
                     fmt::format("a message in queue {} keeps coming back as {}", quote(name()), reason),
                     {{"queue", name()}, {"reason", reason}}});
    }
    if (returns == 0 || !lease.backs_off) {
        return std::nullopt;
    }
    const Duration pause = backoff_after(returns - 1, first_backoff, max_backoff);
    ending_waits_.within(pause);
    return database_.context().now.instant + pause;
}

void LocalQueue::reject(const Lease& lease, const Reason& reason) {
    if (name() == dead_letters_queue) {
        give_back(lease, Return::failed);  // a dead letter cannot be dead-lettered again
    } else if (auto message = reread(lease)) {
        lifecycle_.dead_letter(std::move(*message), lease.priority, name(), reason);
        withdraw(subqueues_.at(lease.priority).partition(), lease.stored, {});
    }
}

void LocalQueue::quarantine(const Lease& lease, const Error& why) {
    if (!closed_) {
        Subqueue& subqueue = subqueues_.at(lease.priority);
        lifecycle_.note(Step::dropped, name(), lease.stored.message, why.message);
        subqueue.partition().quarantine(lease.stored, why);
        subqueue.forget(lease.stored.number);
        changed();
    }
}

// A leased message is left for its receiver to settle. It expires if it is given back.
void LocalQueue::on_timeout(Partition& partition, const PartitionEntry& stored) {
    if (message_state(partition, stored.number) == MessageState::held) {
        return;
    }
    if (partition.expired(stored.message)) {
        expire(partition, stored);
        return;
    }
    Message due = stored.message;
    due.due.reset();
    due.accepted = database_.context().clock();
    put(partition.state().priority, std::move(due));
    partition.remove(stored);
}

// Expired events and late replies are not dead-lettered, because nobody would look for them there.
void LocalQueue::expire(Partition& partition, const PartitionEntry& stored) {
    const Reason reason = expired_before_received(partition.why_expired(stored.message));
    if (transient_) {
        lifecycle_.note(Step::dropped, name(), stored.message, reason.sentence());
        quota_.node_quota().event_coalescer().post(
            std::string(temporary_prefix), {"message.dropped",
                                            Level::info,
                                            fmt::format("a message has expired in queue {}", quote(name())),
                                            {{"queue", name()}, {"reason", "expired"}}});
    } else if (quota_.holds_dead_letters()) {
        lifecycle_.note(Step::dropped, name(), stored.message, reason.sentence());
        quota_.count_expired_dead_letter();
    } else if (quota_.settings().type != config::QueueType::event) {
        lifecycle_.dead_letter(stored.message, partition.state().priority, name(), reason);
    }
    withdraw(partition, stored, {});
}

void LocalQueue::withdraw(Partition& partition, const PartitionEntry& stored, const Reason& /*why*/) {
    partition.remove(stored);
    if (!partition.state().delayed) {
        on_removed(subqueues_.at(partition.state().priority), stored.number);
    }
}

void LocalQueue::on_removed(Subqueue& subqueue, std::uint64_t number) {
    if (subqueue.backoff(number) != nullptr) {
        rewind_cursors();  // for the messages of its group that waited behind it
    }
    subqueue.forget(number);
    if (std::exchange(isolating_, false) || quota_.drops()) {
        changed();
    } else {
        notify(observers_);
    }
}

MessageState LocalQueue::message_state(const Partition& partition, std::uint64_t number) const {
    return !partition.state().delayed && subqueues_.at(partition.state().priority).leased().contains(number)
               ? MessageState::held
               : MessageState::free;
}

std::uint64_t LocalQueue::lowest_unheld(const Partition& partition) {
    return partition.state().delayed ? 0 : subqueues_.at(partition.state().priority).lowest_unheld();
}

std::uint32_t LocalQueue::failures(const Partition& partition, const PartitionEntry& stored) const {
    return partition.state().delayed ? 0 : subqueues_.at(partition.state().priority).failures(stored);
}

std::uint64_t LocalQueue::held() const {
    std::uint64_t count = 0;
    for (const auto& [priority, subqueue] : subqueues_) {
        count += subqueue.leased().size();
    }
    return count;
}

std::uint64_t LocalQueue::delayed() const {
    std::uint64_t count = 0;
    for (const auto& [priority, partition] : delayed_) {
        count += partition->depth();
    }
    return count;
}

std::uint64_t LocalQueue::available() const {
    std::uint64_t count = 0;
    for (const auto& [priority, subqueue] : subqueues_) {
        const Partition& partition = subqueue.partition();
        count += minus(partition.depth(), subqueue.leased().size() + subqueue.backoffs() +
                                              partition.state().end - partition.synced_end());
    }
    return stopped_ ? 0 : count;
}

std::uint64_t LocalQueue::arrivals() const {
    std::uint64_t count = 0;
    for (const auto& [priority, subqueue] : subqueues_) {
        count += subqueue.partition().synced_end();
    }
    return count;
}

std::optional<WallTime> LocalQueue::oldest() {
    std::optional<WallTime> oldest;
    for (auto& [priority, subqueue] : subqueues_) {
        if (const auto stored = subqueue.partition().first(0)) {
            oldest = std::min(oldest.value_or(WallTime::max()), stored->message.accepted);
        }
    }
    return oldest;
}

std::optional<Redeliveries> LocalQueue::alarming_redeliveries() {
    std::optional<Redeliveries> found;
    for (auto& [priority, subqueue] : subqueues_) {
        if (subqueue.alarming().empty()) {
            continue;
        }
        if (found) {
            found->messages += subqueue.alarming().size();
        } else if (const auto stored = subqueue.partition().at(*subqueue.alarming().begin())) {
            found = {subqueue.alarming().size(), subqueue.partition().tag(*stored).text(),
                     subqueue.attempts(stored->number)};
        } else {
            subqueue.forget(*subqueue.alarming().begin());  // it has been quarantined
        }
    }
    return found;
}

void LocalQueue::on_partition_synced() {
    for (auto& [priority, subqueue] : subqueues_) {
        const std::uint64_t end = subqueue.partition().synced_end();
        if (receivers_.few_selections() && receivers_.offered_below(priority) < end) {
            receivers_.offer_unread(priority, end);
        }
    }
    notify(arrival_observers_);
    changed();
}

void LocalQueue::changed() {
    receivers_.wake_blocked();
    receivers_.schedule();
    notify(observers_);
}

// Offers returned and new messages to the selections. False if some are left for the next turn.
bool LocalQueue::offer_messages() {
    RemovalBudget budget;
    while (!to_offer_.empty() && budget.left()) {
        const auto [priority, number] = to_offer_.extract(to_offer_.begin()).value();
        Subqueue& subqueue = subqueues_.at(priority);
        const auto stored = subqueue.is_returned(number) ? subqueue.partition().at(number) : std::nullopt;
        budget.spend(stored ? receivers_.offer(subqueue, *stored, false) : 0);
    }
    for (auto& [priority, subqueue] : subqueues_) {
        std::uint64_t& offered_below = receivers_.offered_below(priority);
        while (offered_below < subqueue.partition().synced_end() && budget.left()) {
            const auto stored = subqueue.partition().first(offered_below);
            budget.spend(stored ? receivers_.offer(subqueue, *stored, true) : 0);
            offered_below = stored ? stored->number + 1 : subqueue.partition().synced_end();
        }
    }
    return budget.left();
}

void LocalQueue::dispatch() {
    const bool all_offered = offer_messages();
    if (!paused()) {
        receivers_.wake_next();
    }
    if (!all_offered) {
        receivers_.postpone();
    }
}

}  // namespace ferry::queue
