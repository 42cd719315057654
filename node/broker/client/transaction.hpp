// Local transaction with deferred writes. Sends and outcomes stay outside the queues, in memory and in body
// files that no record refers to, and are applied in one commit. A crash before that commit leaves nothing
// behind. Quota is reserved only at commit, so two transactions cannot deadlock by each holding a part of it.
#pragma once

#include "node/broker/client/publish_batch.hpp"

namespace ferry::broker {

// An application's outcome for a delivered message, not yet applied to the queue.
struct PendingAck {
    queue::SharedQueue queue;
    queue::Lease lease;
    Outcome outcome = Outcome::accepted;
    Reason reason;

    void carry_out() const;
};

class LargeCommit;

class QueueTransaction final : public Transaction {
public:
    QueueTransaction(queue::QueueManager& queue_manager, LargeCommit& large_commit);
    QueueTransaction(const QueueTransaction&) = delete;
    QueueTransaction& operator=(const QueueTransaction&) = delete;
    ~QueueTransaction() override { roll_back(); }

    void commit(std::function<void(Result<>)> done) override;
    void roll_back() override;
    void abandon() override;
    void interrupt() override;
    void mark_rollback_only(Error why) override;

    // Each begin_send() is matched by one add(PendingMessage), fail_send() or forget_send().
    void begin_send();
    [[nodiscard]] Result<> add(PendingMessage&& outgoing);
    void fail_send(const Error& why);
    void forget_send();

    void add(PendingAck ack);

private:
    [[nodiscard]] Result<> count(std::uint64_t bytes);
    void try_to_commit();
    void empty();

    queue::QueueManager& queue_manager_;
    LargeCommit& large_commit_;
    MemoryCharge charge_;
    std::unique_ptr<PublishBatch> batch_;  // null after the commit or rollback
    std::vector<PendingAck> acks_;
    std::uint64_t entries_ = 0;  // sends and outcomes
    std::uint64_t sends_under_way_ = 0;
    std::optional<Error> rollback_reason_;
    std::function<void(Result<>)> done_;
    Timer committing_;
    WeakGuard weak_guard_;
};

}  // namespace ferry::broker
