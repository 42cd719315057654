#include "node/broker/client/producer.hpp"

#include <algorithm>
#include <deque>

#include "common/base/text.hpp"
#include "node/broker/client/body_checksum.hpp"
#include "node/broker/client/transaction.hpp"

namespace ferry::broker {
namespace {

const ReasonCode<0> sender_closed_early{"sender-closed-early", "a sender closed before its message was whole",
                                        "发送方在消息发完之前关闭了连接"};
const ReasonCode<1> key_too_long{"key-too-long", "an idempotency key takes at most {limit} bytes",
                                 "幂等键不能超过 {limit} 字节"};
const ReasonCode<2> receipts_go_home{
    "receipts-go-home", "receipts go to a queue on the sender's node, {node}, and not to {address}",
    "回执只能发往发送方所在节点 {node} 上的队列，不能发往 {address}"};
const ReasonCode<1> no_memory_for_message{
    "no-memory-for-message", "{node} has no memory for another half-received message; try again later",
    "{node} 没有内存再容纳未接收完的消息；请稍后重试"};

constexpr std::uint64_t max_backlog_bytes = 4 * mebibyte;
constexpr std::uint64_t max_tight_backlog_bytes = 64 * kibibyte;  // while the node is short of memory
constexpr std::uint64_t max_buffered_bytes = 256 * kibibyte;      // by an upload that waits for more
constexpr std::uint64_t max_node_backlog_bytes = 32 * mebibyte;

class QueueProducer final : public Producer {
public:
    QueueProducer(queue::QueueManager& queue_manager, ClientLimits& client_limits, Client client,
                  std::function<void()> wake)
        : queue_manager_(queue_manager),
          database_(queue_manager.database()),
          context_(database_.context()),
          sender_count_(client_limits),
          client_(std::move(client)),
          wake_(std::move(wake)),
          resuming_(context_, [this] { resume(); }) {}
    QueueProducer(const QueueProducer&) = delete;
    QueueProducer& operator=(const QueueProducer&) = delete;

    ~QueueProducer() override {
        if (current_) {
            ended_.push_back(std::move(current_));
        }
        withdraw();
    }

    Result<> prepare(std::string_view address) override {
        const std::uint64_t changes = queue_manager_.queues().catalog_changes();
        if (prepared_ && prepared_->address == address && prepared_->catalog_changes == changes) {
            return {};
        }
        return sender_count_.count_sender(address).map([&](const std::optional<Address>& end) {
            prepared_ = std::make_shared<const Prepared>(
                Prepared{std::string(address), changes, end, end ? fixed_target(*end) : std::nullopt});
        });
    }

    void begin(Send&& options) override {
        current_ = std::make_unique<Pending>(std::move(options), database_);
        Pending& pending = *current_;
        Send& send = pending.outgoing.send;
        pending.sound = prepare(send.address).and_then([&] { return check_options(send); });
        pending.prepared = prepared_;
        if (pending.transaction) {
            pending.transaction->begin_send();
        }
        if (send.delay && *send.delay > 0s) {
            pending.outgoing.message.due = context_.clock() + std::min(*send.delay, max_duration);
        }
        if (const auto& file = send.file) {
            pending.outgoing.upload.adopt({file->size, file->checksum, static_cast<store::BodyId>(file->id)},
                                          file->start.view());
        } else if (!send.key.empty()) {
            pending.body_checksum = std::make_unique<BodyChecksum>();
        }
    }

    Result<> write(Bytes part) override {
        Pending& pending = *current_;
        Upload& upload = pending.outgoing.upload;
        if (pending.sound) {
            pending.sound = check_memory(upload).and_then([&] { return check(pending, part.size()); });
        }
        if (pending.sound && pending.body_checksum) {
            pending.body_checksum->append(part.view());
        }
        if (pending.sound) {
            upload.append(std::move(part), resume_soon_);
            if (upload.size() > store::max_inline_bytes && !pending.buffer_claim) {
                pending.buffer_claim =
                    queue_manager_.queues().node_quota().disk().claim(queue::body_buffer_bytes);
            }
        } else {
            upload.discard();
            pending.buffer_claim.reset();
        }
        charge_memory();
        return pending.sound;
    }

    void end() override {
        current_->outgoing.upload.finish();
        current_->buffer_claim.reset();
        current_->memory_bytes = std::min(current_->outgoing.upload.size(), mebibyte) + 256;
        backlog_bytes_ += current_->memory_bytes;
        ended_.push_back(std::move(current_));
        charge_memory();
        admit();
    }

    // The caller knows that an aborted message is left out, so an abort alone does not fail the transaction.
    void abort() override {
        if (QueueTransaction* transaction = current_ ? current_->transaction.get() : nullptr) {
            current_->sound ? transaction->forget_send() : transaction->fail_send(current_->sound.error());
        }
        current_.reset();
        charge_memory();
    }

    std::size_t withdraw() override {
        first_.reset();
        for (const auto& pending : ended_) {
            backlog_bytes_ -= pending->memory_bytes;
            if (QueueTransaction* transaction = pending->transaction.get()) {
                transaction->fail_send(Error::of(Code::unavailable, sender_closed_early()));
            }
        }
        charge_memory();
        return std::exchange(ended_, {}).size();
    }

    [[nodiscard]] bool backed_up() const override {
        const std::uint64_t own_bytes =
            backlog_bytes_ + (current_ ? current_->outgoing.upload.unwritten_bytes() : 0);
        // A producer with no bytes pending is never blocked by the node's backlog, because nothing would wake
        // it.
        return first_.has_value() ||
               own_bytes > (charge_.share().tight() ? max_tight_backlog_bytes : max_backlog_bytes) ||
               (own_bytes > 0 && database_.unwritten_bytes() > max_node_backlog_bytes);
    }

private:
    struct Prepared {
        std::string address;
        std::uint64_t catalog_changes = 0;
        std::optional<Address> end;
        std::optional<queue::Target> target;  // if every message goes there
    };

    struct Pending {
        Pending(Send&& send, store::Database& database)
            : on_committed(std::exchange(send.on_committed, nullptr)),
              transaction(std::static_pointer_cast<QueueTransaction>(std::move(send.transaction))),
              outgoing(std::move(send), database) {}

        std::function<void(Result<>)> on_committed;
        std::shared_ptr<QueueTransaction> transaction;
        PendingMessage outgoing;
        Result<> sound;
        std::shared_ptr<const Prepared> prepared;  // if it is sound
        std::uint64_t memory_bytes = 0;
        std::unique_ptr<BodyChecksum> body_checksum;  // if it has a key
        std::shared_ptr<void>
            buffer_claim;  // on the disk, for what the upload has not yet given to the database
    };

    struct Answer {
        store::CommitNumber commit = 0;
        std::uint64_t bytes = 0;
        Remark remark;
        std::function<void(Result<>)> callback;
        Result<> result;
    };

    [[nodiscard]] std::optional<queue::Target> fixed_target(const Address& end) const {
        if (end.queue.starts_with(temporary_prefix)) {
            return std::nullopt;
        }
        if (!end.node.empty()) {
            return queue::Target{.far = end};
        }
        const config::Queue* settings = queue_manager_.queues().catalog().find(end.queue);
        if (settings == nullptr || settings->type != config::QueueType::local) {
            return std::nullopt;
        }
        return queue::Target{.queue = queue_manager_.queues().find(end.queue)};
    }

    // Null if the message must be planned.
    [[nodiscard]] const queue::Target* known_target(const Pending& pending) const {
        const Prepared& prepared = *pending.prepared;
        return prepared.target && prepared.catalog_changes == queue_manager_.queues().catalog_changes()
                   ? &*prepared.target
                   : nullptr;
    }

    [[nodiscard]] Result<> check_options(Send& send) const {
        send.priority = std::min(send.priority, highest_priority);
        if (send.key.size() > max_key_bytes) {
            return fail(Code::invalid, key_too_long(max_key_bytes));
        }
        if (!send.receipts.arrival && !send.receipts.consumption) {
            send.receipts.to.clear();
            return {};
        }
        return Address::parse(send.receipts.to).and_then([&](const Address& to) -> Result<> {
            if (!to.node.empty() && to.node != context_.node) {
                return fail(Code::invalid, receipts_go_home(context_.node, quote(to.text())));
            }
            send.receipts.to = to.queue;
            return queue_manager_.resolve(to.queue).map([](const Address&) {});
        });
    }

    // An early check, so that a large message is refused before all of it has arrived. PublishBatch makes the
    // final decision.
    [[nodiscard]] Result<> check(const Pending& pending, std::uint64_t more_bytes) const {
        queue::Queues& queues = queue_manager_.queues();
        if (auto error = pending.outgoing.upload.error()) {
            return fail(std::move(*error));
        }
        const queue::Quota* quota = &queues.transit_quota();
        const std::optional<Address>& end = pending.prepared->end;
        if (const queue::Target* target = known_target(pending)) {
            quota = &queue_manager_.quota_of(*target);
        } else if (end && !end->node.empty()) {
            quota = &queues.transmit(end->node);
        } else if (const auto local = end ? queues.find(end->queue) : nullptr) {
            quota = &local->quota();
        }
        const std::uint64_t size = pending.outgoing.upload.size() + more_bytes;
        return quota->check_size(size).and_then([&] {
            // A small body is not written before its commit.
            return size > store::max_inline_bytes
                       ? quota->admit_part(size, more_bytes, pending.outgoing.send.priority)
                       : Result<>();
        });
    }

    // A message that comes in one part, or is already going to its file, takes no more memory by going on.
    [[nodiscard]] Result<> check_memory(const Upload& upload) const {
        const bool grows = upload.size() > 0 && upload.size() <= store::max_inline_bytes;
        return grows && charge_.share().exceeded() ? fail(Code::full, no_memory_for_message(context_.node))
                                                   : Result<>();
    }

    void charge_memory() {
        const Upload* upload = current_ ? &current_->outgoing.upload : nullptr;
        charge_.set(backlog_bytes_ + (upload != nullptr ? std::min(upload->size(), max_buffered_bytes) +
                                                              upload->unwritten_bytes()
                                                        : 0));
    }

    void resume() {
        charge_memory();
        admit();
        call_copy(wake_);
    }

    void admit() {
        for (; !ended_.empty(); ended_.pop_front()) {
            Pending& pending = *ended_.front();
            auto result = try_to_store(pending);
            if (!result) {
                return;
            }
            first_.reset();
            // A send in a transaction is not in the store yet, so its answer waits for no commit.
            const store::CommitNumber commit =
                pending.transaction ? database_.synced() : database_.pending_commit();
            if (pending.transaction) {
                answering_.soon();
            } else if (answers_.empty() || answers_.back().commit != commit) {
                database_.after_commit(weak_guard_.guard([this] { answer(); }), store::Urgency::sender);
            }
            answers_.push_back({commit, pending.memory_bytes, std::exchange(remark_, nullptr),
                                std::move(pending.on_committed), std::move(*result)});
        }
    }

    // Returns nothing while the message waits for the disk or for quota.
    std::optional<Result<>> try_to_store(Pending& pending) {
        QueueTransaction* transaction = pending.transaction.get();
        if (!first_) {
            if (Result<> sound = pending.sound.and_then([&] { return check(pending, 0); }); !sound) {
                if (transaction != nullptr) {
                    transaction->fail_send(sound.error());
                }
                return sound;
            }
            if (!pending.outgoing.upload.synced()) {
                return std::nullopt;
            }
            PendingMessage& outgoing = complete(pending);
            const queue::Target* target = transaction == nullptr ? known_target(pending) : nullptr;
            if (auto remark =
                    target != nullptr ? publish_at_once(queue_manager_, outgoing, *target) : std::nullopt) {
                remark_ = std::move(*remark);
                return Result<>();
            }
            outgoing.publisher = client_.id;
            if (transaction != nullptr) {
                return transaction->add(std::move(outgoing));
            }
            first_.emplace(queue_manager_).add(std::move(outgoing));
        }
        auto secured = first_->secure([this] { resuming_.soon(); });
        if (secured && *secured) {
            remark_ = first_->put();
        }
        return secured;
    }

    PendingMessage& complete(Pending& pending) {
        PendingMessage& outgoing = pending.outgoing;
        Send& send = outgoing.send;
        queue::Message& message = outgoing.message;
        message.origin = context_.node;
        // An idempotency key survives a restart, so a message with a key is always persistent.
        message.persistent = send.persistent || !send.key.empty();
        outgoing.upload.fill(message);
        message.envelope.due_at_origin = message.due;
        message.envelope.arrival_receipt = send.receipts.arrival;
        message.envelope.consumption_receipt = send.receipts.consumption;
        message.envelope.receipts_to = std::move(send.receipts.to);
        if (!send.key.empty()) {
            message.key_record = queue::DeduplicationIndex::record_for(
                client_.user, without_node(send.address, context_.node), send.key);
            outgoing.body_checksum = send.file ? std::max<std::uint64_t>(send.file->content_checksum, 1)
                                               : pending.body_checksum->finish();
        } else if (send.serial != 0 && !pending.transaction && send.on_arrived) {
            message.key_record =
                queue::DeduplicationIndex::record_for_serial(client_.user, send.sender, send.serial);
        } else if (send.serial != 0 && !pending.transaction) {
            if (sender_record_.empty() || sender_ != send.sender) {
                sender_ = send.sender;
                sender_record_ = queue::DeduplicationIndex::record_for_sender(client_.user, sender_);
            }
            outgoing.sender_record = sender_record_;
        }
        send.file.reset();
        if (pending.transaction) {
            send.on_arrived = nullptr;
        } else if (send.on_arrived) {
            // Report the arrival through answer(), so that it never comes before the send's confirmation.
            send.on_arrived =
                weak_guard_.guard([this, on_arrived = std::move(send.on_arrived)](const Result<>& outcome) {
                    arrivals_.emplace_back(on_arrived, outcome);
                    answering_.soon();
                });
        }
        return outgoing;
    }

    void answer() {
        const auto alive = weak_guard_.watch();
        resuming_.soon();
        while (!alive.expired() && !answers_.empty() && answers_.front().commit <= database_.synced()) {
            Answer first = std::move(answers_.front());
            answers_.pop_front();
            backlog_bytes_ -= first.bytes;
            if (first.remark) {
                first.remark();
            }
            if (!alive.expired()) {
                first.callback(std::move(first.result));
            }
        }
        while (!alive.expired() && !arrivals_.empty()) {
            const auto [on_arrived, outcome] = std::move(arrivals_.front());
            arrivals_.pop_front();
            on_arrived(outcome);
        }
    }

    queue::QueueManager& queue_manager_;
    store::Database& database_;
    Context& context_;
    ClientLimits::Sender sender_count_;
    Client client_;
    std::function<void()> wake_;
    std::shared_ptr<const Prepared> prepared_;
    std::string sender_;         // of the last message with a serial number
    std::string sender_record_;  // and the key of its record
    std::unique_ptr<Pending> current_;
    std::deque<std::unique_ptr<Pending>> ended_;
    std::optional<PublishBatch> first_;  // the first of `ended_`, while it waits for quota
    Remark remark_;                      // for the answer to that message
    std::deque<Answer> answers_;
    std::deque<std::pair<queue::OnArrived, Result<>>> arrivals_;
    std::uint64_t backlog_bytes_ = 0;  // of messages that have ended and are not confirmed yet
    MemoryCharge charge_{context_.memory, MemoryUse::incoming};
    Timer resuming_;
    Timer answering_{context_, [this] { answer(); }};
    WeakGuard weak_guard_;
    const std::function<void()> resume_soon_ = weak_guard_.guard([this] { resuming_.soon(); });
};

}  // namespace

std::unique_ptr<Producer> make_producer(queue::QueueManager& queue_manager, ClientLimits& client_limits,
                                        Client client, std::function<void()> wake) {
    return std::make_unique<QueueProducer>(queue_manager, client_limits, std::move(client), std::move(wake));
}

}  // namespace ferry::broker
