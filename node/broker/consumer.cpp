#include "node/broker/consumer.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace ferry::broker {
namespace {

class QueueConsumer final : public Consumer {
public:
    QueueConsumer(store::Journal& journal, queue::LocalQueue& queue, std::function<void()> wake)
        : journal_(journal), queue_(queue), waking_(journal.context(), std::move(wake)) {
        receiver_.wake = [this] { waking_.soon(); };
        queue_.attach(receiver_);
    }
    QueueConsumer(const QueueConsumer&) = delete;
    QueueConsumer& operator=(const QueueConsumer&) = delete;

    ~QueueConsumer() override {
        for (const auto& [id, lease] : leases_) {
            queue_.give_back(lease, false);
        }
        queue_.detach(receiver_);
    }

    void set_credit(std::uint64_t messages) override { queue_.set_credit(receiver_, messages); }

    std::optional<Delivery> next() override {
        auto lease = queue_.take(receiver_);
        exhausted_ = !lease && !queue_.held_up();
        if (!lease) {
            return std::nullopt;
        }
        queue::Message& message = lease->stored.message;
        Delivery delivery{static_cast<DeliveryId>(++last_id_),
                          message.body.size,
                          lease->failures,
                          std::nullopt,
                          message.origin,
                          message.dead_reason,
                          message.dead_address};
        if (message.expires) {
            delivery.time_to_live = *message.expires - journal_.context().clock();
        }
        open(delivery.id, message.body);
        message.body.bytes = {};
        leases_.emplace(delivery.id, std::move(*lease));
        return delivery;
    }

    [[nodiscard]] bool exhausted() const override { return exhausted_; }

    Result<Bytes> read(DeliveryId id, std::uint64_t offset) override {
        const auto lease = leases_.find(id);
        if (lease == leases_.end()) {
            return fail(Code::not_found, "the delivery is over");
        }
        if (reading_ != id) {
            const auto message = queue_.reread(lease->second);
            if (!message) {
                leases_.erase(lease);
                return fail(Code::damaged, "the message is damaged on disk");
            }
            open(id, message->body);
        }
        Result<Bytes> bytes = reader_->read(offset);
        if (!bytes && bytes.error().code != Code::damaged) {
            return Bytes();
        }
        if (!bytes) {
            queue_.quarantine(lease->second, bytes.error());
            leases_.erase(lease);
        }
        if (!bytes || offset + bytes->size() == lease->second.stored.message.body.size) {
            reader_.reset();
            reading_.reset();
        }
        return bytes;
    }

    void settle(DeliveryId id, Outcome outcome, std::string_view reason) override {
        const auto lease = leases_.extract(id);
        if (lease.empty()) {
            return;
        }
        if (reading_ == id) {
            reader_.reset();
            reading_.reset();
        }
        if (outcome == Outcome::accepted) {
            queue_.remove(lease.mapped());
        } else if (outcome == Outcome::rejected) {
            queue_.reject(lease.mapped(), printable(reason.substr(0, 1024)));
        } else {
            queue_.give_back(lease.mapped(), outcome == Outcome::failed);
        }
    }

    std::optional<Error> ended() const override { return {}; }
    void settle_in(Transaction&, DeliveryId, Outcome, std::string_view) override {}
    void when_synced(std::function<void()> done) override {
        journal_.after_commit(lifeline_.guard(std::move(done)));
    }

private:
    void open(DeliveryId id, const store::Body& body) {
        reading_ = id;
        reader_.emplace(journal_, body, [this] { waking_.soon(); });
    }

    store::Journal& journal_;
    queue::LocalQueue& queue_;
    queue::Receiver receiver_;
    std::map<DeliveryId, queue::Lease> leases_;
    std::uint64_t last_id_ = 0;
    bool exhausted_ = false;
    std::optional<DeliveryId> reading_;
    std::optional<store::BodyReader> reader_;
    Timer waking_;
    Lifeline lifeline_;
};

}  // namespace

std::unique_ptr<Consumer> make_consumer(store::Journal& journal, queue::LocalQueue& queue,
                                        std::function<void()> wake) {
    return std::make_unique<QueueConsumer>(journal, queue, std::move(wake));
}

}  // namespace ferry::broker
