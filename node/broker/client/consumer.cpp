#include "node/broker/client/consumer.hpp"

#include <algorithm>

#include "common/base/sequence_map.hpp"
#include "common/base/text.hpp"
#include "node/broker/api/reasons.hpp"
#include "node/broker/client/transaction.hpp"
#include "queue/reasons.hpp"

namespace ferry::broker {
namespace {

const ReasonCode<0> damaged_on_disk{"damaged-on-disk", "the message is damaged on disk",
                                    "消息在磁盘上已损坏"};

// While the node's memory for leases is spent, each receiver may still hold this many.
constexpr std::size_t assured_leases = 64;
constexpr Duration lease_memory_poll = 100ms;

std::uint64_t memory_of(const queue::Lease& lease) {
    constexpr std::uint64_t bookkeeping_bytes = 512;
    return sizeof(lease) + lease.stored.message.head.size() + bookkeeping_bytes;
}

class QueueConsumer final : public Consumer {
public:
    QueueConsumer(store::Database& database, ConsumerOptions options)
        : database_(database),
          read_ahead_(options.read_ahead),
          queue_(std::move(options.queue)),
          on_closed_(std::move(options.on_closed)),
          receiver_{[this] { waking_.soon(); }, std::move(options.selector)},
          waking_(database.context(), std::move(options.wake)) {
        receiver_.backs_off = options.backs_off;
        queue_->attach(receiver_);
    }
    QueueConsumer(const QueueConsumer&) = delete;
    QueueConsumer& operator=(const QueueConsumer&) = delete;

    ~QueueConsumer() override {
        for (const auto& [id, lease] : leases_) {
            queue_->give_back(*lease, queue::Return::unseen);
        }
        queue_->detach(receiver_);
        on_closed_();
    }

    void set_credit(std::uint64_t messages) override {
        withheld_credit_ = 0;
        queue_->set_credit(receiver_, messages);
    }

    std::optional<Delivery> next() override {
        follow_memory();
        std::unique_ptr<queue::Lease> lease = queue_->take(receiver_);
        exhausted_ = !lease && !receiver_.held_up;
        if (!lease) {
            return std::nullopt;
        }
        const queue::Message& message = lease->stored.message;
        const auto id = static_cast<DeliveryId>(++last_id_);
        open(id, message.body);
        lease->release_bytes();
        charge_.set(charge_.bytes() + memory_of(*lease));
        const queue::Lease& held = *leases_.add(id, std::move(lease));
        return describe_delivery(id, message, held.failures, held.tag, database_.context().clock());
    }

    [[nodiscard]] bool exhausted() const override { return exhausted_; }
    [[nodiscard]] std::optional<Error> ended() const override { return end_of(*queue_); }
    [[nodiscard]] std::uint64_t depth() const override { return queue_->quota().stored().messages; }

    Result<Bytes> read(DeliveryId id, std::uint64_t offset) override {
        const queue::Lease* lease = find_lease(id);
        if (lease == nullptr || queue_->closed()) {
            return fail(ended().value_or(Error::of(Code::not_found, delivery_is_over())));
        }
        if (reading_ != id) {
            const auto message = queue_->reread(*lease);
            if (!message) {
                end_lease(id);
                return fail(Code::damaged, damaged_on_disk());
            }
            open(id, message->body);
        }
        Result<Bytes> bytes = reader_->read(offset);
        if (!bytes && bytes.error().code != Code::damaged) {
            return Bytes();
        }
        if (!bytes) {
            queue_->quarantine(*lease, bytes.error());
            end_lease(id);
        }
        if (!bytes || offset + bytes->size() == lease->stored.message.body.size) {
            reader_.reset();
            reading_.reset();
        }
        return bytes;
    }

    std::optional<DeliveredFile> file_of(DeliveryId id) override {
        const queue::Lease* lease = find_lease(id);
        if (lease == nullptr || !lease->stored.message.body.file) {
            return std::nullopt;
        }
        const queue::Message& message = lease->stored.message;
        const store::Body& body = message.body;
        return DeliveredFile{static_cast<std::uint64_t>(*body.file), body.checksum,
                             !database_.has_one_user(*body.file) || queue_->retains(message),
                             database_.is_fresh(*body.file)};
    }

    void settle(DeliveryId id, Outcome outcome, const Reason& reason) override {
        if (const auto lease = outcome == Outcome::accepted && reading_ != id ? end_lease(id) : nullptr) {
            queue_->consume(*lease);
        } else if (const auto ack = decide(id, outcome, reason)) {
            ack->carry_out();
        }
    }

    void settle_in(Transaction& transaction, DeliveryId id, Outcome outcome, const Reason& reason) override {
        if (auto ack = decide(id, outcome, reason)) {
            static_cast<QueueTransaction&>(transaction).add(std::move(*ack));
        }
    }

    void when_synced(std::function<void()> done) override {
        database_.after_commit(weak_guard_.guard(std::move(done)));
    }

private:
    // The queue sees no credit while memory is short, so it offers its messages to other receivers.
    void follow_memory() {
        if (charge_.share().exceeded() && leases_.size() >= assured_leases) {
            withheld_credit_ += receiver_.credit;
            queue_->set_credit(receiver_, 0);
            waking_.within(lease_memory_poll);
        } else if (withheld_credit_ > 0) {
            queue_->set_credit(receiver_, std::exchange(withheld_credit_, 0));
        }
    }

    [[nodiscard]] const queue::Lease* find_lease(DeliveryId id) {
        const std::unique_ptr<queue::Lease>* found = leases_.find(id);
        return found != nullptr ? found->get() : nullptr;
    }

    // Null if it has ended already.
    std::unique_ptr<queue::Lease> end_lease(DeliveryId id) {
        std::unique_ptr<queue::Lease> lease = leases_.remove(id).value_or(nullptr);
        charge_.set(charge_.bytes() - (lease ? memory_of(*lease) : 0));
        if (withheld_credit_ > 0) {
            waking_.soon();
        }
        return lease;
    }

    void open(DeliveryId id, const store::Body& body) {
        reading_ = id;
        reader_.emplace(read_ahead_, body, [this] { waking_.soon(); });
    }

    std::optional<PendingAck> decide(DeliveryId id, Outcome outcome, const Reason& reason) {
        constexpr std::size_t max_unwanted = 100'000;
        const std::unique_ptr<queue::Lease> lease = end_lease(id);
        if (!lease) {
            return std::nullopt;
        }
        if (reading_ == id) {
            reader_.reset();
            reading_.reset();
        }
        if (outcome == Outcome::abandoned) {
            const bool alone = !std::exchange(abandoned_any_, true) && receiver_.held() == 1;
            outcome = alone || lease->isolated ? Outcome::failed : Outcome::suspected;
        }
        if (outcome == Outcome::unwanted) {
            auto& unwanted = receiver_.cursors[lease->priority].unwanted;
            unwanted.insert(lease->stored.number);
            if (unwanted.size() > max_unwanted) {
                unwanted.erase(unwanted.begin());
            }
        }
        return PendingAck{queue_, std::move(*lease), outcome,
                          outcome == Outcome::rejected ? sanitised(reason, kibibyte) : Reason()};
    }

    store::Database& database_;
    store::ReadAheadPool& read_ahead_;
    queue::SharedQueue queue_;
    std::function<void()> on_closed_;
    queue::Receiver receiver_;
    SequenceMap<DeliveryId, std::unique_ptr<queue::Lease>> leases_;
    MemoryCharge charge_{database_.context().memory, MemoryUse::leases};
    std::uint64_t withheld_credit_ = 0;
    std::uint64_t last_id_ = 0;
    bool exhausted_ = false;
    bool abandoned_any_ = false;
    std::optional<DeliveryId> reading_;
    std::optional<store::PooledReader> reader_;
    Timer waking_;
    WeakGuard weak_guard_;
};

}  // namespace

std::unique_ptr<Consumer> make_consumer(store::Database& database, ConsumerOptions options) {
    return std::make_unique<QueueConsumer>(database, std::move(options));
}

Delivery describe_delivery(DeliveryId id, const queue::Message& message, std::uint32_t failures,
                           MessageTag tag, WallTime now) {
    return {id,
            message.body.size,
            failures,
            message.expires ? std::optional(*message.expires - now) : std::nullopt,
            message.origin,
            message.dead_reason,
            message.dead_address,
            message.forwarder,
            message.envelope.topic,
            tag,
            message.envelope.replayed};
}

std::optional<Error> end_of(const queue::LocalQueue& queue) {
    if (!queue.closed()) {
        return std::nullopt;
    }
    return Error::of(Code::not_found, queue_was_removed(quote(queue.name())));
}

}  // namespace ferry::broker
