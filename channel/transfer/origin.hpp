// Store-and-forward sender, with end-to-end cumulative acknowledgements: one stream that begins on this node.
// The origin keeps each message until the destination's `arrived` covers it. The message then becomes a
// second copy (refill.hpp), or a dead letter if the destination refused it. Records are sealed as they are
// sent, so the origin stores only the messages.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "channel/transfer/refill.hpp"
#include "channel/transfer/stall_detector.hpp"
#include "channel/transfer/stream_hashes.hpp"
#include "channel/transfer/stream_sealer.hpp"
#include "queue/queue_manager.hpp"
#include "queue/store/body/read_ahead.hpp"

namespace ferry::channel {

using queue::OnArrived;

class Origin final : public Source, private queue::PartitionOwner {
public:
    struct Stored {
        StreamId id;
        std::uint64_t settled = 0;
        std::uint64_t echo = 0;
        Refill::State refill;
    };
    // Returns nothing if the partition's origin record is missing or damaged.
    [[nodiscard]] static std::optional<Stored> load(store::Database& database,
                                                    const queue::Partition& partition);

    // Both run from a timer.
    struct Watchers {
        // in_step() or obsolete() may have changed. It may destroy this object.
        std::function<void()> on_progress;
        // The destination has gone back without a new incarnation, as a virtual machine's snapshot does.
        std::function<void()> on_gone_back;
    };
    Origin(store::ReadAheadPool& read_ahead, queue::QueueManager& queue_manager, Dispatcher& dispatcher,
           const Sealing& sealing, queue::Partition& partition, const Stored& stored, Watchers watchers);

    // The caller has already reserved the quota.
    queue::StreamPlace put(const queue::Message& message, OnArrived on_arrived);
    // A stream may send while every older stream to the same address and priority is in step.
    void set_released(bool released);
    [[nodiscard]] bool drained() const { return settled_.latest() == partition_.state().end; }
    // The destination has all the messages, as far as this node knows.
    [[nodiscard]] bool in_step() const { return drained() && refill_.state().confirmed; }
    // The stream is from an earlier run, the destination knows that it is finished, and no copy is left.
    [[nodiscard]] bool obsolete() const {
        return !current_run() && !holding_back_ && finished() && !refill_.holds_anything();
    }
    // Asks the destination whether it still has the messages that it has not consumed.
    void doubt_destination();
    void erase();
    // Removes a message that is being moved to another address, and returns its arrival callback.
    [[nodiscard]] OnArrived hand_over(const queue::PartitionEntry& stored);
    // From this number on, no cluster queue's message has been completely sent, in any run.
    [[nodiscard]] std::uint64_t first_kept_here() const {
        return std::max({cluster_left_below_, settled_.latest(), report_.arrived.number});
    }
    using Source::wake;
    // Call after the keys of this node or of the destination have changed.
    void keys_changed();

    [[nodiscard]] bool current_run() const { return current_run_; }
    [[nodiscard]] queue::Partition& partition() const { return partition_; }
    [[nodiscard]] queue::Usage usage() const { return partition_.state().usage; }
    [[nodiscard]] std::optional<queue::PartitionEntry> oldest() { return first_to_send(settled_.latest()); }
    // The copies that the destination has yet to get again.
    [[nodiscard]] std::uint64_t to_refill() const {
        return partition_.copy_numbers().count_from(settled_.latest());
    }
    [[nodiscard]] const Refill& refill() const { return refill_; }
    [[nodiscard]] Position arrived() const { return report_.arrived; }
    [[nodiscard]] std::optional<BlockedReason> waiting() const;

private:
    [[nodiscard]] StreamState stream_state() const override;
    [[nodiscard]] std::optional<Record> read(SendWindow& window, std::uint64_t record_bytes,
                                             const LinkEstimate& link) override;
    [[nodiscard]] bool has_more(Position at) const override { return at.number < partition_.synced_end(); }
    void on_want(Position position, Rejection rejection) override;
    void on_acknowledgement(const Acknowledgement& acknowledgement) override;
    [[nodiscard]] bool finished() const override;
    void on_partition_synced() override;
    void on_timeout(queue::Partition& partition, const queue::PartitionEntry& expired) override;
    [[nodiscard]] queue::MessageState message_state(const queue::Partition& partition,
                                                    std::uint64_t number) const override;
    [[nodiscard]] std::uint64_t lowest_unheld(const queue::Partition& partition) override;
    [[nodiscard]] std::string place_of(const queue::Message& message) const override;
    void withdraw(queue::Partition& partition, const queue::PartitionEntry& stored,
                  const Reason& why) override;
    [[nodiscard]] std::uint64_t consumed_below() const override { return refill_.state().consumed; }
    [[nodiscard]] std::uint64_t copies_needed_from() const override { return settled_.latest(); }
    void on_copy_dropped(std::uint64_t number, const queue::Message* message) override;
    void on_purged() override { refill_.end_warning(); }

    [[nodiscard]] std::optional<queue::PartitionEntry> first_to_send(std::uint64_t from,
                                                                     std::uint64_t to = unlimited);
    [[nodiscard]] bool awaits_consumption() const { return consumed_below() < refill_.state().arrived_end; }
    [[nodiscard]] std::vector<Fragment> fill_record(SendWindow& window, std::uint64_t record_bytes);
    // The fragment at `at`, with between 0 and `max_bytes` of data.
    [[nodiscard]] std::optional<Fragment> fragment_at(Position at, std::uint64_t max_bytes);
    [[nodiscard]] bool may_leave(const queue::Message& message, std::uint64_t number);
    [[nodiscard]] bool would_overtake(const queue::Message& message);
    [[nodiscard]] std::optional<Fragment> skip(Position at, std::uint64_t end);
    [[nodiscard]] Result<Bytes> read_body(std::uint64_t offset);
    void follow_incarnation();
    void begin_epoch(std::uint64_t epoch);
    void go_back(std::uint64_t cursor);
    void resend_wanted();
    void take_report(const Report& report);
    void on_fork(const Report& report);
    void start_anew();
    void follow_stall_detector();
    void settle();
    [[nodiscard]] std::optional<Refusal> refusal_of(std::uint64_t number) const;
    [[nodiscard]] std::optional<Reason> failure_of(const queue::PartitionEntry& stored) const;
    [[nodiscard]] Reason reason_for(Refusal why, const queue::Message& message) const;
    void conclude(const queue::PartitionEntry& stored, const std::optional<Reason>& failure);
    void finish_message(const queue::PartitionEntry& stored, const Result<>& outcome);
    void remove(const queue::PartitionEntry& stored, bool arrived = false);
    void notify(std::uint64_t number, Result<> outcome);
    void close_message();
    void save();
    void review();

    store::Database& database_;
    Context& context_;
    store::ReadAheadPool& read_ahead_;
    queue::QueueManager& queue_manager_;
    queue::Partition& partition_;
    const Sealing& sealing_;
    std::optional<StreamSealer> sealer_;  // replaced with the stream's id
    StreamHashes hashes_;
    StallDetector stall_detector_;
    const bool current_run_;
    Watchers stream_watchers_;
    store::DurableValue<std::uint64_t> settled_;
    std::uint64_t echo_;  // of this epoch, as far as it is stored
    Refill refill_;
    std::optional<std::uint64_t> gone_back_to_;  // the destination's cursor, if it is below `settled`
    Acknowledgement wanted_;                     // only its list of messages to send again
    std::uint64_t resent_ = 0;
    bool syncing_incarnation_ = false;
    bool holding_back_ = true;  // until `settled` has gone back on the disk, and the losses are known
    bool save_due_ = false;
    std::uint64_t left_below_;  // messages below this number may have been completely sent
    std::uint64_t cluster_left_below_;
    Report report_;
    std::uint64_t furthest_offset_ = 0;         // that any report has had with this one's number
    std::optional<Acknowledgement> unchecked_;  // it waits for a key
    bool released_ = false;
    bool settling_ = false;  // a large `arrived` is being processed, one commit at a time
    bool forked_ = false;    // the destination has messages under numbers that this node did not give them
    bool starting_anew_ = false;
    bool unreadable_ = false;
    std::optional<queue::PartitionEntry> open_;  // the message being sent
    Bytes envelope_;                             // its envelope
    std::unique_ptr<store::PooledReader> reader_;
    std::pair<std::uint64_t, std::uint64_t> synced_gap_;
    std::map<std::uint64_t, OnArrived> watchers_;
    Timer restating_;
    Timer reviewing_;
    Timer lingering_;
    Timer retrying_{context_, [this] { wake(); }};
    WeakGuard weak_guard_;
};

}  // namespace ferry::channel
