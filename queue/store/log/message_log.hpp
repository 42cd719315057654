// Log-structured message store: the messages of all partitions, in one append-only log. Appends and removals
// join the database's group commit, and reads see them at once.
//
// - Each partition has a LiveSet. Removing a message changes only that, and writes nothing for the message.
// - A second LiveSet has the partition's retained copies. So retaining a message does not write it again.
// - A commit writes each partition's new messages as batches, and LogIndex records where they lie.
// - Compaction copies the few live messages of an old segment forward, a bounded step in each commit.
#pragma once

#include "queue/store/log/batch_cache.hpp"
#include "queue/store/log/compaction_policy.hpp"

namespace ferry::store {

class MessageLog {
public:
    static constexpr std::uint64_t usual_cache_bytes = 32 * mebibyte;

    explicit MessageLog(Database& database, std::uint64_t cache_bytes = usual_cache_bytes);

    [[nodiscard]] Result<> load();

    // `entry.number` must be above all numbers that the partition has had. An entry whose body is the same
    // buffer as that of the entry before it is a copy, and its bytes are not written again.
    void append(PartitionId partition, LogEntry entry);
    // Turns a waiting message into a retained copy.
    void retain(PartitionId partition, std::uint64_t number);
    // The message must be live: it waits, or is a copy.
    void remove(PartitionId partition, std::uint64_t number);

    // The number of the partition's first waiting message that is at least `from`.
    [[nodiscard]] std::optional<std::uint64_t> first(PartitionId partition, std::uint64_t from) const {
        const auto found = partitions_.find(partition);
        return found == partitions_.end() ? std::nullopt : found->second.live.waiting.first(from);
    }
    // Valid until the next commit.
    [[nodiscard]] const LiveSet& copies(PartitionId partition) const;
    // Reads a live message. Returns null if its head is damaged, or if the database has failed. The result is
    // valid until the next call.
    [[nodiscard]] const LogEntry* read(PartitionId partition, std::uint64_t number);
    // The bytes of a live message whose body is not intact. They may still show its name.
    [[nodiscard]] Bytes read_damaged_body(PartitionId partition, const LogEntry& entry);
    // Of the waiting messages.
    [[nodiscard]] std::uint64_t count(PartitionId partition) const;
    [[nodiscard]] std::uint64_t count() const;

    // The space of removed messages that is about to return to the disk.
    [[nodiscard]] std::uint64_t reclaimable_bytes();

    // Whether sends are being refused for lack of disk space. Compaction then works harder.
    std::function<bool()> short_of_disk = [] { return false; };
    // Compaction has found a live message damaged. Its segment stays until the message is removed.
    std::function<void(PartitionId, std::uint64_t number)> on_damaged = [](PartitionId, std::uint64_t) {};
    // The calls of read() so far.
    [[nodiscard]] std::uint64_t reads() const { return reads_; }

private:
    struct PartitionLog {
        LiveSets live;
        std::vector<LogEntry> unwritten;   // their `body_offset` is an index into `shared_offsets_`
        std::vector<NumberRange> removed;  // since the last commit, of the written messages
        bool changed = false;
    };

    struct Compaction {
        LogPosition next;
        // The new offsets of the bodies that were copied into `target`, by their old offsets.
        std::map<std::uint64_t, std::uint64_t> moved_bodies;
        SegmentId target{};
    };

    void mark_changed(PartitionId partition, PartitionLog& log);
    void write_before_commit();
    void write();
    void write_changes(PartitionId partition, PartitionLog& log);
    // `offset_of` gives the place where the offset of an entry's body is kept, for its copies to find.
    void write_batches(PartitionId partition, std::vector<LogEntry>& entries,
                       const std::function<std::uint64_t&(const LogEntry&)>& offset_of);
    [[nodiscard]] BatchCache::Entries read_batch(const Extent& extent);
    void review_segments();
    void compact();
    [[nodiscard]] std::optional<std::uint64_t> first_live(PartitionId partition, std::uint64_t from) const;
    [[nodiscard]] std::optional<std::vector<LogEntry>> live_entries(const Extent& extent);

    Database& database_;
    LogIndex index_;
    BatchCache cache_;
    CompactionPolicy policy_;
    std::map<PartitionId, PartitionLog> partitions_;  // those with live messages or unwritten changes
    std::vector<PartitionId> changed_;
    std::vector<std::uint64_t> shared_offsets_;  // for each distinct body of the open group
    Bytes last_body_;
    std::uint64_t reads_ = 0;
    std::uint64_t reclaimable_bytes_ = 0;  // a cache
    Instant reclaimable_until_;
    bool write_due_ = false;
    std::optional<Compaction> compaction_;
    Timer reviewing_;
    WeakGuard weak_guard_;
};

}  // namespace ferry::store
