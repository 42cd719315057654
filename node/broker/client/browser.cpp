// Queue browser: a non-destructive read of a queue's partitions. It takes no lease, so it also shows messages
// that receivers hold and have not settled.
#include "node/broker/api/reasons.hpp"
#include "node/broker/client/consumer.hpp"

namespace ferry::broker {
namespace {

class QueueBrowser final : public Consumer {
public:
    QueueBrowser(store::Database& database, queue::Partitions& partitions, ConsumerOptions options)
        : database_(database),
          partitions_(partitions),
          options_(std::move(options)),
          waking_(database.context(), options_.wake),
          observer_(observers().insert(observers().end(), [this] { waking_.soon(); })) {}
    QueueBrowser(const QueueBrowser&) = delete;
    QueueBrowser& operator=(const QueueBrowser&) = delete;

    ~QueueBrowser() override {
        observers().erase(observer_);
        options_.on_closed();
    }

    void set_credit(std::uint64_t messages) override { credit_ = messages; }

    std::optional<Delivery> next() override {
        exhausted_ = true;
        if (credit_ == 0 || ended()) {
            return std::nullopt;
        }
        const WallTime now = database_.context().clock();
        queue::RemovalBudget budget;
        for (queue::Partition* partition : partitions_.of(options_.queue->name())) {
            std::uint64_t& cursor = cursors_[partition->id()];
            while (const auto stored = partition->state().delayed ? std::nullopt : partition->first(cursor)) {
                if (!budget.left()) {
                    exhausted_ = false;
                    waking_.soon();
                    return std::nullopt;
                }
                const queue::Message& message = stored->message;
                budget.spend(options_.selector.cost(message.start().size()));
                cursor = stored->number + 1;
                const std::uint32_t failures = partition->owner().failures(*partition, *stored);
                if (!partition->expired(message) &&
                    options_.selector.selects(message.read_head(), failures)) {
                    --credit_;
                    const auto id = static_cast<DeliveryId>(++last_id_);
                    copies_.try_emplace(id, database_, options_.read_ahead, message.body,
                                        [this] { waking_.soon(); });
                    return describe_delivery(id, message, failures, partition->tag(*stored), now);
                }
            }
        }
        return std::nullopt;
    }

    [[nodiscard]] bool exhausted() const override { return exhausted_; }
    [[nodiscard]] std::optional<Error> ended() const override { return end_of(*options_.queue); }
    [[nodiscard]] std::uint64_t depth() const override { return options_.queue->quota().stored().messages; }

    // A copy can be read once. A damaged message stays in the queue, for a receiver to find and quarantine.
    Result<Bytes> read(DeliveryId id, std::uint64_t offset) override {
        const auto copy = copies_.find(id);
        if (copy == copies_.end()) {
            return fail(Code::not_found, delivery_is_over());
        }
        Result<Bytes> bytes = copy->second.reader.read(offset);
        if (!bytes && bytes.error().code != Code::damaged) {
            return Bytes();
        }
        if (!bytes || offset + bytes->size() == copy->second.size) {
            copies_.erase(copy);
        }
        return bytes;
    }

    void settle(DeliveryId id, Outcome /*outcome*/, const Reason& /*reason*/) override { copies_.erase(id); }

    void settle_in(Transaction& /*transaction*/, DeliveryId id, Outcome outcome,
                   const Reason& reason) override {
        settle(id, outcome, reason);
    }

    void when_synced(std::function<void()> done) override {
        database_.after_commit(weak_guard_.guard(std::move(done)));
    }

private:
    [[nodiscard]] queue::LocalQueue::Observers& observers() const {
        return options_.queue->arrival_observers();
    }

    struct Copy {
        Copy(store::Database& database, store::ReadAheadPool& pool, const store::Body& body,
             std::function<void()> wake)
            : size(body.size),
              pin(body.file ? database.pin(*body.file) : nullptr),
              reader(pool, body, std::move(wake)) {}

        std::uint64_t size;
        std::shared_ptr<void> pin;
        store::PooledReader reader;
    };

    store::Database& database_;
    queue::Partitions& partitions_;
    ConsumerOptions options_;
    std::map<queue::PartitionId, std::uint64_t> cursors_;
    std::map<DeliveryId, Copy> copies_;
    std::uint64_t credit_ = 0;
    std::uint64_t last_id_ = 0;
    bool exhausted_ = false;
    Timer waking_;
    queue::LocalQueue::Observers::iterator observer_;
    WeakGuard weak_guard_;
};

}  // namespace

std::unique_ptr<Consumer> make_browser(store::Database& database, queue::Partitions& partitions,
                                       ConsumerOptions options) {
    return std::make_unique<QueueBrowser>(database, partitions, std::move(options));
}

}  // namespace ferry::broker
