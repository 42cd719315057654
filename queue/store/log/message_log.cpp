#include "queue/store/log/message_log.hpp"

#include <numeric>

namespace ferry::store {
namespace {

// A batch is read whole, and is one record of the index.
constexpr std::uint64_t max_batch_bytes = 64 * kibibyte;
constexpr std::uint64_t entry_overhead_bytes = 32;
constexpr std::uint64_t compaction_step_bytes = 2 * mebibyte;
constexpr std::uint64_t min_bytes_of_a_read = 4 * kibibyte;
constexpr Duration segment_review_interval = 1s;

constexpr std::array live_tables{std::pair(Table::live, &LiveSets::waiting),
                                 std::pair(Table::copies, &LiveSets::copies)};

std::uint64_t size_in_batch(const LogEntry& entry) {
    return entry_overhead_bytes + entry.metadata.size() + entry.body.bytes.size();
}

const LogEntry* find_entry(const std::vector<LogEntry>& entries, std::uint64_t number) {
    // Most batches have no gap.
    if (const std::uint64_t index = entries.empty() ? 0 : number - entries.front().number;
        index < entries.size() && entries[index].number == number) {
        // Messages are read in order, and are seldom still in the processor's cache.
        if (index + 2 < entries.size()) {
            __builtin_prefetch(&entries[index + 2]);
            __builtin_prefetch(entries[index + 1].metadata.data());
            __builtin_prefetch(entries[index + 1].body.bytes.view().data());
        }
        return &entries[index];
    }
    const auto found = std::ranges::lower_bound(entries, number, {}, &LogEntry::number);
    return found != entries.end() && found->number == number ? &*found : nullptr;
}

}  // namespace

MessageLog::MessageLog(Database& database, std::uint64_t cache_bytes)
    : database_(database),
      index_(database),
      cache_(database, cache_bytes),
      policy_(database),
      reviewing_(database.context(), [this] { review_segments(); }) {}

Result<> MessageLog::load() {
    bool intact = true;
    std::uint64_t live_messages = 0;
    for (const auto& [table, set] : live_tables) {
        database_.scan(key(table).take(), [&, member = set](const Entry& record) {
            Decoder parts = key_parts(record.key);
            LiveSet& live = partitions_[static_cast<PartitionId>(parts.fixed())].live.*member;
            live_messages -= live.size();
            intact = intact && record.intact && live.load(parts.fixed(), record.value.view());
            live_messages += live.size();
        });
    }
    if (!intact) {
        return fail(needs_salvage("the record of which messages wait is damaged"));
    }
    reviewing_.within(segment_review_interval);
    return index_.load(live_messages);
}

void MessageLog::append(PartitionId partition, LogEntry entry) {
    const std::string_view body = entry.body.bytes.view();
    const bool is_copy =
        !body.empty() && body.data() == last_body_.view().data() && body.size() == last_body_.size();
    if (!is_copy) {
        shared_offsets_.push_back(0);
        last_body_ = entry.body.bytes;
    }
    entry.body_offset = shared_offsets_.size() - 1;
    database_.expect_in_log(size_in_batch(entry) - (is_copy ? body.size() : 0));
    PartitionLog& log = partitions_[partition];
    log.live.waiting.add(entry.number);
    log.unwritten.push_back(std::move(entry));
    mark_changed(partition, log);
}

void MessageLog::retain(PartitionId partition, std::uint64_t number) {
    PartitionLog& log = partitions_.at(partition);
    FERRY_ASSERT(log.live.waiting.remove(number));
    log.live.copies.add(number);
    mark_changed(partition, log);
}

void MessageLog::remove(PartitionId partition, std::uint64_t number) {
    PartitionLog& log = partitions_.at(partition);
    FERRY_ASSERT(log.live.waiting.remove(number) || log.live.copies.remove(number));
    mark_changed(partition, log);
    if (!log.unwritten.empty() && number >= log.unwritten.front().number) {
        return;
    }
    if (log.removed.empty() || log.removed.back().end != number) {
        log.removed.push_back({number, number});
    }
    ++log.removed.back().end;
}

const LiveSet& MessageLog::copies(PartitionId partition) const {
    static const LiveSet none;
    const auto found = partitions_.find(partition);
    return found == partitions_.end() ? none : found->second.live.copies;
}

std::uint64_t MessageLog::count(PartitionId partition) const {
    const auto found = partitions_.find(partition);
    return found == partitions_.end() ? 0 : found->second.live.waiting.size();
}

std::uint64_t MessageLog::count() const {
    return std::accumulate(
        partitions_.begin(), partitions_.end(), std::uint64_t{0},
        [](std::uint64_t sum, const auto& log) { return sum + log.second.live.waiting.size(); });
}

const LogEntry* MessageLog::read(PartitionId partition, std::uint64_t number) {
    ++reads_;
    if (const BatchCache::Entries* cached = cache_.find(partition, number)) {
        return find_entry(*cached, number);
    }
    if (const auto& unwritten = partitions_.at(partition).unwritten;
        !unwritten.empty() && number >= unwritten.front().number) {
        return find_entry(unwritten, number);
    }
    const std::optional<Extent> extent = index_.find(partition, number);
    if (!extent || extent->first > number) {
        index_.report_damage();
        return nullptr;
    }
    BatchCache::Entries entries = read_batch(*extent);
    return database_.failure() ? nullptr : find_entry(cache_.add(*extent, std::move(entries), 0), number);
}

Bytes MessageLog::read_damaged_body(PartitionId partition, const LogEntry& entry) {
    const std::optional<Extent> extent = index_.find(partition, entry.number);
    return extent ? database_.read_log({extent->start.segment, entry.body_offset}, entry.body.size) : Bytes();
}

BatchCache::Entries MessageLog::read_batch(const Extent& extent) {
    const ReadLog read = std::bind_front(&Database::read_log, &database_);
    BatchCache::Entries entries;
    entries.reserve(std::min(extent.messages, extent.bytes));
    for (ScannedEntry& scanned : scan_entries(extent.start, read(extent.start, extent.bytes), read)) {
        entries.push_back(std::move(scanned.entry));
    }
    return entries;
}

void MessageLog::mark_changed(PartitionId partition, PartitionLog& log) {
    if (!std::exchange(log.changed, true)) {
        changed_.push_back(partition);
        write_before_commit();
    }
}

void MessageLog::write_before_commit() {
    if (!std::exchange(write_due_, true)) {
        database_.before_commit(weak_guard_.guard([this] { write(); }));
    }
}

void MessageLog::write() {
    write_due_ = false;
    for (const PartitionId partition : std::exchange(changed_, {})) {
        const auto log = partitions_.find(partition);
        write_changes(partition, log->second);
        if (log->second.live.size() == 0) {
            partitions_.erase(log);
        }
    }
    shared_offsets_ = {};
    last_body_ = {};
    if (compaction_) {
        compact();
    }
    index_.save();
    database_.after_commit(weak_guard_.guard([this] {
        cache_.trim();
        compaction_ ? write_before_commit() : reviewing_.within(segment_review_interval);
    }));
}

void MessageLog::write_changes(PartitionId partition, PartitionLog& log) {
    log.changed = false;
    for (const auto& [table, set] : live_tables) {
        for (const std::uint64_t chunk : (log.live.*set).take_changed()) {
            std::string name = key(table).fixed(static_cast<std::uint64_t>(partition)).fixed(chunk).take();
            std::string ranges = (log.live.*set).encode(chunk);
            ranges.empty() ? database_.erase(std::move(name))
                           : database_.put(std::move(name), std::move(ranges));
        }
    }
    for (const Extent& erased : index_.remove(partition, std::exchange(log.removed, {}), log.live)) {
        cache_.erase(erased);
    }
    cache_.evict_delivered(partition, log.live.waiting);
    std::vector<LogEntry> entries = std::exchange(log.unwritten, {});
    std::erase_if(entries,
                  [&](const LogEntry& entry) { return log.live.first(entry.number) != entry.number; });
    write_batches(partition, entries, [this](const LogEntry& entry) -> std::uint64_t& {
        return shared_offsets_[entry.body_offset];
    });
}

void MessageLog::write_batches(PartitionId partition, std::vector<LogEntry>& entries,
                               const std::function<std::uint64_t&(const LogEntry&)>& offset_of) {
    for (auto next = entries.begin(); next != entries.end();) {
        const auto first = next;
        const LogPosition start = database_.log_end();
        BatchEncoder batch(partition, start);
        for (std::uint64_t bytes = 0; next != entries.end() && bytes < max_batch_bytes; ++next) {
            std::uint64_t& offset = offset_of(*next);
            next->body_offset = offset;
            batch.add(*next);
            offset = next->body_offset;
            bytes += size_in_batch(*next);
        }
        batch.finish(std::bind_front(&Database::append_to_log, &database_));
        const Extent extent{partition,
                            first->number,
                            std::prev(next)->number,
                            start,
                            database_.log_end().offset - start.offset,
                            static_cast<std::uint64_t>(next - first)};
        index_.add(extent);
        cache_.add(extent, {std::move_iterator(first), std::move_iterator(next)}, database_.pending_commit());
    }
}

std::uint64_t MessageLog::reclaimable_bytes() {
    if (const Instant now = database_.context().now.instant; now >= reclaimable_until_) {
        reclaimable_until_ = now + 50ms;
        reclaimable_bytes_ = policy_.reclaimable_bytes(index_.segments());
    }
    if (reclaimable_bytes_ > 0) {
        reviewing_.within(segment_review_interval);
    }
    return reclaimable_bytes_ + index_.dropped_bytes();
}

void MessageLog::review_segments() {
    if (compaction_) {
        return;
    }
    index_.prune();
    const CompactionPolicy::Choice choice = policy_.choose(index_.segments(), short_of_disk());
    if (choice.segment == database_.active_segment()) {
        database_.end_segment();
        database_.after_commit(weak_guard_.guard([this] { reviewing_.soon(); }));
    } else if (choice.segment) {
        compaction_ = Compaction{{*choice.segment, 0}};
        write_before_commit();
    } else if (choice.more) {
        reviewing_.within(segment_review_interval);
    }
}

std::optional<std::uint64_t> MessageLog::first_live(PartitionId partition, std::uint64_t from) const {
    const auto found = partitions_.find(partition);
    return found == partitions_.end() ? std::nullopt : found->second.live.first(from);
}

// Returns nothing if a live message is damaged.
std::optional<std::vector<LogEntry>> MessageLog::live_entries(const Extent& extent) {
    const BatchCache::Entries* cached = cache_.find(extent.partition, extent.last);
    const BatchCache::Entries read = cached != nullptr ? BatchCache::Entries() : read_batch(extent);
    std::vector<LogEntry> entries;
    std::vector<std::uint64_t> damaged;
    for (auto number = first_live(extent.partition, extent.first); number && *number <= extent.last;
         number = first_live(extent.partition, *number + 1)) {
        const LogEntry* entry = find_entry(cached != nullptr ? *cached : read, *number);
        if (entry != nullptr && entry->body_intact) {
            entries.push_back(*entry);
        } else {
            damaged.push_back(*number);
        }
    }
    if (damaged.empty()) {
        return entries;
    }
    database_.after_commit(weak_guard_.guard([this, partition = extent.partition, damaged] {
        for (const std::uint64_t number : damaged) {
            on_damaged(partition, number);
        }
    }));
    return std::nullopt;
}

// One step. Batches that are neighbours in their partition are joined, which keeps the index sparse.
void MessageLog::compact() {
    Compaction& job = *compaction_;
    if (std::exchange(job.target, database_.active_segment()) != database_.active_segment()) {
        job.moved_bodies.clear();
    }
    const auto offset_of = [&job](const LogEntry& entry) -> std::uint64_t& {
        return job.moved_bodies[entry.body_offset];
    };
    std::map<PartitionId, std::vector<LogEntry>> runs;
    std::optional<Extent> extent;
    for (std::uint64_t bytes = 0; bytes < compaction_step_bytes && (extent = index_.find(job.next));) {
        job.next.offset = extent->start.offset + 1;
        bytes += std::max(extent->bytes, min_bytes_of_a_read);
        std::optional<std::vector<LogEntry>> entries = live_entries(*extent);
        if (!entries || entries->empty()) {
            continue;
        }
        index_.replace(*extent, entries->size());
        cache_.erase(*extent);
        std::vector<LogEntry>& run = runs[extent->partition];
        if (!run.empty() && first_live(extent->partition, run.back().number + 1) != entries->front().number) {
            write_batches(extent->partition, run, offset_of);
            run.clear();
        }
        run.insert(run.end(), std::move_iterator(entries->begin()), std::move_iterator(entries->end()));
    }
    for (auto& [partition, run] : runs) {
        write_batches(partition, run, offset_of);
    }
    if (extent) {
        return;
    }
    if (const auto left = index_.segments().find(job.next.segment);
        left != index_.segments().end() && left->second.live_messages > 0) {
        policy_.skip_until_changed(left->first, left->second);
    }
    compaction_.reset();
    database_.after_commit(weak_guard_.guard([this] { reviewing_.soon(); }));
}

}  // namespace ferry::store
