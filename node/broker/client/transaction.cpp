#include "node/broker/client/transaction.hpp"

#include "node/broker/client/large_commit.hpp"

namespace ferry::broker {
namespace {

const ReasonCode<2> transaction_too_large{
    "transaction-too-large",
    "a transaction takes at most {count} messages, and {size} of those that are not in files",
    "一个事务最多包含 {count} 条消息，其中未存入文件的部分不能超过 {size}"};
const ReasonCode<0> sent_after_commit{"sent-after-commit",
                                      "a message was sent in a transaction after its commit",
                                      "事务提交后仍有消息在其中发送"};
const ReasonCode<0> transaction_is_over{"transaction-is-over", "the transaction is over", "事务已结束"};

constexpr std::uint64_t max_transaction_entries = 200'000;
constexpr std::uint64_t max_transaction_bytes = 256 * mebibyte;
constexpr std::uint64_t entry_overhead_bytes = 1024;

}  // namespace

void PendingAck::carry_out() const {
    switch (outcome) {
        case Outcome::accepted:
            queue->consume(lease);
            break;
        case Outcome::rejected:
            queue->reject(lease, reason);
            break;
        case Outcome::released:
            queue->give_back(lease, queue::Return::unseen);
            break;
        case Outcome::interrupted:
            queue->give_back(lease, queue::Return::interrupted);
            break;
        case Outcome::postponed:
            queue->give_back(lease, queue::Return::postponed);
            break;
        case Outcome::suspected:
        case Outcome::abandoned:
            queue->give_back(lease, queue::Return::suspected);
            break;
        case Outcome::failed:
        case Outcome::unwanted:
            queue->give_back(lease, queue::Return::failed);
            break;
    }
}

QueueTransaction::QueueTransaction(queue::QueueManager& queue_manager, LargeCommit& large_commit)
    : queue_manager_(queue_manager),
      large_commit_(large_commit),
      charge_(queue_manager.database().context().memory, MemoryUse::transactions),
      batch_(std::make_unique<PublishBatch>(queue_manager)),
      committing_(queue_manager.database().context(), [this] { try_to_commit(); }) {}

void QueueTransaction::mark_rollback_only(Error why) {
    rollback_reason_ = rollback_reason_.value_or(std::move(why));
}

Result<> QueueTransaction::count(std::uint64_t bytes) {
    const std::uint64_t cost = bytes + entry_overhead_bytes;
    if (++entries_ > max_transaction_entries || charge_.bytes() + cost > max_transaction_bytes) {
        mark_rollback_only(
            Error::of(Code::too_large,
                      transaction_too_large(max_transaction_entries, format_size(max_transaction_bytes))));
    } else if (const Result<> room = batch_->check_memory(cost); !room) {
        mark_rollback_only(room.error());
    } else {
        charge_.set(charge_.bytes() + cost);
    }
    return rollback_reason_ ? fail(*rollback_reason_) : Result<>();
}

void QueueTransaction::begin_send() {
    ++sends_under_way_;
    if (done_) {
        mark_rollback_only(Error::of(Code::invalid, sent_after_commit()));
    }
}

Result<> QueueTransaction::add(PendingMessage&& outgoing) {
    forget_send();
    // A send that finishes after a rollback is dropped without an error, as the sender intended.
    if (!batch_) {
        return {};
    }
    if (rollback_reason_) {
        return fail(*rollback_reason_);
    }
    return count(outgoing.message.start().size()).map([&] { batch_->add(std::move(outgoing)); });
}

void QueueTransaction::fail_send(const Error& why) {
    mark_rollback_only(why);
    forget_send();
}

void QueueTransaction::forget_send() {
    --sends_under_way_;
    if (done_) {
        committing_.soon();
    }
}

void QueueTransaction::add(PendingAck ack) {
    if (!batch_ || done_ || !count(ack.lease.stored.message.start().size())) {
        ack.queue->give_back(ack.lease, queue::Return::failed);
        return;
    }
    if (ack.outcome == Outcome::accepted || ack.outcome == Outcome::rejected) {
        batch_->credit(ack.queue->quota(), ack.lease.stored.message.body.size);
    }
    acks_.push_back(std::move(ack));
}

void QueueTransaction::commit(std::function<void(Result<>)> done) {
    if (!batch_) {
        mark_rollback_only(Error::of(Code::invalid, transaction_is_over()));
    }
    done_ = std::move(done);
    committing_.soon();
}

void QueueTransaction::try_to_commit() {
    if (!done_ || (sends_under_way_ > 0 && !rollback_reason_)) {
        return;
    }
    const auto secured =
        rollback_reason_ ? fail(*rollback_reason_) : batch_->secure([this] { committing_.soon(); });
    if (!secured) {
        return;
    }
    auto done = std::exchange(done_, nullptr);
    if (*secured && std::max(entries_, batch_->copies() + acks_.size()) > TurnBudget::max_work) {
        large_commit_.begin(std::move(batch_), std::exchange(acks_, {}), charge_.bytes());
    } else if (*secured) {
        queue_manager_.database().context().turn.spend(entries_);
        if (batch_->has_persistent()) {
            queue_manager_.database().open_group();
        }
        for (const PendingAck& ack : std::exchange(acks_, {})) {
            ack.carry_out();
        }
        batch_->put();
    }
    empty();
    queue_manager_.database().after_commit(
        weak_guard_.guard([done = std::move(done), secured] { done(*secured); }));
}

void QueueTransaction::roll_back() {
    done_ = nullptr;
    empty();
}

void QueueTransaction::abandon() {
    if (acks_.size() > 1) {
        for (const PendingAck& ack : std::exchange(acks_, {})) {
            ack.queue->give_back(ack.lease,
                                 ack.lease.isolated ? queue::Return::failed : queue::Return::suspected);
        }
    }
    roll_back();
}

void QueueTransaction::interrupt() {
    for (const PendingAck& ack : std::exchange(acks_, {})) {
        ack.queue->give_back(ack.lease, queue::Return::interrupted);
    }
    roll_back();
}

void QueueTransaction::empty() {
    for (const PendingAck& ack : std::exchange(acks_, {})) {
        ack.queue->give_back(
            ack.lease, ack.outcome == Outcome::released ? queue::Return::unseen : queue::Return::failed);
    }
    batch_.reset();
    charge_.set(0);
}

}  // namespace ferry::broker
