// LRU cache of the message log's batches. A batch enters it when it is written or read, so a message that is
// delivered soon never comes back from the disk, and is not verified again. A batch stays until its commit is
// synced, because the disk cannot give it before then.
#pragma once

#include <list>

#include "queue/store/log/log_index.hpp"

namespace ferry::store {

class BatchCache {
public:
    using Entries = std::vector<LogEntry>;  // by number

    BatchCache(const Database& database, std::uint64_t max_bytes)
        : database_(database), max_bytes_(max_bytes) {}

    // The entries of the batch whose extent covers the number. Valid until the cache next changes.
    [[nodiscard]] const Entries* find(PartitionId partition, std::uint64_t number);
    // `commit` writes the batch; zero for a batch that was read.
    const Entries& add(const Extent& extent, Entries entries, CommitNumber commit);
    void erase(const Extent& extent);
    // Evicts the partition's oldest batches in which no message waits. Their retained copies are seldom read,
    // and memory that is reused at once is still in the processor's cache.
    void evict_delivered(PartitionId partition, const LiveSet& waiting);
    // Evicts down to the limit, but keeps the newest batch.
    void trim();

    [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

private:
    struct Batch {
        Extent extent;
        Entries entries;
        CommitNumber commit = 0;
        std::uint64_t memory_bytes = 0;
    };

    const Database& database_;
    std::uint64_t max_bytes_;
    std::uint64_t bytes_ = 0;
    std::list<Batch> batches_;  // the most recently used is last
    std::map<std::pair<PartitionId, std::uint64_t>, std::list<Batch>::iterator> by_last_number_;
};

}  // namespace ferry::store
