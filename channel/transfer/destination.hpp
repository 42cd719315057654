// Exactly-once, in-order delivery (deduplication by sequence number) at the last node of a stream. The
// destination accepts only the bytes at its cursor, and commits each message together with the advanced
// cursor. Nothing else is needed for the guarantee. The cursor is stored permanently; this object exists only
// while the stream is in use.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "channel/transfer/forwarder.hpp"
#include "channel/transfer/partial_message.hpp"
#include "channel/transfer/sink.hpp"
#include "channel/transfer/stream_sealer.hpp"

namespace ferry::channel {

class Destination final : public Sink {
public:
    // `on_idle` runs from a timer once no state needs to stay in memory. It destroys this object.
    Destination(store::Database& database, queue::QueueManager& queue_manager, Network& network,
                CreditPool& pool, const Sealing& sealing, StreamId id, std::function<void()> on_idle);

    // The message being received, if it has more than one fragment.
    [[nodiscard]] const PartialMessage* partial() const { return partial_.get(); }
    // Call after a queue is added or removed: the stream may now end in a different queue.
    void reconsider();
    // Call after the keys of this node or of the origin have changed.
    void keys_changed();
    // Call after the node has found out which streams its damaged messages came by.
    void review_consumption();

private:
    // Messages taken from the stream that wait for a body to be synced, or for quota in the next queue.
    struct PendingDelivery {
        std::uint64_t end = 0;
        std::uint64_t hash = 0;
        std::optional<Refusal> refused;
        std::unique_ptr<PartialMessage> body;
        std::unique_ptr<queue::QuotaTicket> ticket;
        std::unique_ptr<Forwarder> forwarder;
    };

    // The limit that senders are given. A pending delivery uses far more memory than a small message's
    // credit.
    static constexpr std::size_t max_pending_deliveries = 4096;

    struct Progress {
        Report report;
        std::uint64_t stored_bytes = 0;  // of small bodies, since this object was made
    };

    void on_offer(Inbound& inbound) override;
    [[nodiscard]] Position position() const override {
        return partial_ ? partial_->position() : Position{next_, 0};
    }
    [[nodiscard]] bool take(Inbound& inbound, Record record) override;
    void on_taken() override;
    [[nodiscard]] CreditGrant credit_grant(std::uint64_t ask_bytes, std::uint64_t held_bytes) override;
    [[nodiscard]] const Acknowledgement& acknowledgement() override;
    [[nodiscard]] std::optional<BlockedReason> blocked_reason() const override;
    void on_unoffered(bool withdrawn) override;

    [[nodiscard]] const Report& report() const { return progress_.synced().report; }
    void follow(const Settlement& settlement);
    void begin_epoch(const Settlement& settlement);
    // This node has lost messages that it had confirmed. It takes no later ones, or those would overtake
    // them.
    [[nodiscard]] bool is_behind() const { return settled_ > next_; }
    [[nodiscard]] bool continues_stream(const RecordContent& content);
    // Removes the fragments that it takes, or that are behind.
    void take_fragments(std::vector<Fragment>& fragments);
    void take_kept_fragments();
    [[nodiscard]] bool take(const Fragment& fragment);
    void advance(std::uint64_t end, std::uint64_t hash);
    [[nodiscard]] bool awaits_room() const { return ticket_ && !ticket_->granted(); }
    [[nodiscard]] Report load_cursor();
    void load_partial();
    [[nodiscard]] std::optional<Refusal> refusal_of(const Fragment& fragment,
                                                    const std::string& origin) const;
    [[nodiscard]] bool reserve(const Fragment& fragment);
    void append(const Fragment& fragment);
    void refuse(std::uint64_t end, std::uint64_t hash, Refusal why);
    void drop_partial();
    void drop_pending_deliveries();
    void deliver_pending();
    [[nodiscard]] bool deliver_first();
    void deliver_body(PendingDelivery& delivery);
    [[nodiscard]] bool take_whole(const Fragment& fragment, queue::Message& message);
    void complete(queue::Message& message, const Fragment& fragment);
    [[nodiscard]] queue::Quota& quota() const;
    [[nodiscard]] const Forwarder* held_back() const;
    void start_over();
    void on_disk_error(const Error& error);
    void stage();
    void on_synced();
    void review();
    [[nodiscard]] bool stalled() const {
        return disk_error_ || is_behind() || too_many_refusals_ ||
               pending_deliveries_.size() >= 4 * max_pending_deliveries ||
               (partial_ && partial_->salvaging());
    }

    store::Database& database_;
    Context& context_;
    StreamId id_;
    StreamSealer sealer_;
    std::function<void()> on_idle_;
    queue::QueueManager& queue_manager_;
    Result<queue::SharedQueue> queue_;  // null: each message is forwarded to its own targets
    Progress delivered_;
    store::DurableValue<Progress> progress_;
    Report reported_;                                    // when the last progress was reported
    std::uint64_t next_;                                 // the number of the next message to accept
    std::uint64_t hash_;                                 // the stream's running hash before `next_`
    std::pair<std::uint64_t, std::uint64_t> last_step_;  // `next_` and `hash_` as they were before
    std::uint64_t settled_;
    std::uint64_t probe_ = 0;
    std::vector<std::uint64_t> wanted_;
    Acknowledgement acknowledgement_;
    // The rest of a relay's record, while its first message waits for room.
    std::vector<Fragment> kept_fragments_;
    std::shared_ptr<void> kept_memory_;
    std::unique_ptr<PartialMessage> partial_;
    std::unique_ptr<queue::QuotaTicket> ticket_;  // for message `next_`
    bool ticket_used_ = false;                    // since the last review
    std::deque<PendingDelivery> pending_deliveries_;
    struct Delay {
        std::string origin;
        WallTime due_at_origin;
        WallTime due;
    };
    std::optional<Delay> last_delay_;
    bool too_many_refusals_ = false;
    std::optional<Error> disk_error_;
    Timer delivering_;
    Timer lapsing_;
    Timer recovering_;
    Timer reviewing_;
    Timer asking_{context_, [this] { keys_changed(); }};
    Timer forgetting_{context_, [this] {
                          drop_partial_record();
                          review();
                      }};
    Timer watching_consumption_{context_, [this] { review_consumption(); }};
    WeakGuard weak_guard_;
};

}  // namespace ferry::channel
