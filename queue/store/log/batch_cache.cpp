#include "queue/store/log/batch_cache.hpp"

namespace ferry::store {

const BatchCache::Entries* BatchCache::find(PartitionId partition, std::uint64_t number) {
    const auto covers = [&](const Extent& extent) {
        return extent.partition == partition && extent.first <= number && number <= extent.last;
    };
    if (batches_.empty() || !covers(batches_.back().extent)) {
        const auto found = by_last_number_.lower_bound({partition, number});
        if (found == by_last_number_.end() || !covers(found->second->extent)) {
            return nullptr;
        }
        batches_.splice(batches_.end(), batches_, found->second);
    }
    return &batches_.back().entries;
}

const BatchCache::Entries& BatchCache::add(const Extent& extent, Entries entries, CommitNumber commit) {
    constexpr std::uint64_t node_bytes = 128;
    std::uint64_t memory_bytes = sizeof(Batch) + node_bytes + entries.capacity() * sizeof(LogEntry);
    const Bytes none;
    const Bytes* previous = &none;
    for (const LogEntry& entry : entries) {
        memory_bytes += entry.metadata.capacity() + entry.body.bytes.retained_bytes(*previous);
        previous = &entry.body.bytes;
    }
    batches_.push_back({extent, std::move(entries), commit, memory_bytes});
    FERRY_ASSERT(
        by_last_number_.emplace(std::pair(extent.partition, extent.last), std::prev(batches_.end())).second);
    bytes_ += memory_bytes;
    trim();
    return batches_.back().entries;
}

void BatchCache::erase(const Extent& extent) {
    if (const auto found = by_last_number_.extract({extent.partition, extent.last})) {
        bytes_ -= found.mapped()->memory_bytes;
        batches_.erase(found.mapped());
    }
}

void BatchCache::evict_delivered(PartitionId partition, const LiveSet& waiting) {
    for (auto next = by_last_number_.lower_bound({partition, 0}); next != by_last_number_.end();) {
        const Batch& batch = *(next++)->second;
        if (batch.extent.partition != partition || batch.commit > database_.synced() ||
            waiting.first(batch.extent.first).value_or(unlimited) <= batch.extent.last) {
            return;
        }
        erase(batch.extent);
    }
}

void BatchCache::trim() {
    while (bytes_ > max_bytes_ && batches_.size() > 1 && batches_.front().commit <= database_.synced()) {
        erase(batches_.front().extent);
    }
}

}  // namespace ferry::store
