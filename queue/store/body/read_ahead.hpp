// Buffer pool for the read-ahead of body files, with eviction: it bounds the memory that slow receivers and
// slow links take. When the pool is full, readers wait in FIFO order, and take the buffers of a reader that
// is idle or has had its time slice. No reader waits for another to finish, so a receiver that has stopped
// reading blocks nobody.
#pragma once

#include <list>
#include <optional>

#include "queue/store/body/body.hpp"

namespace ferry::store {

class PooledReader;

class ReadAheadPool {
public:
    ReadAheadPool(Database& database, MemoryUse use)
        : database_(database), use_(use), serving_(database.context(), [this] { serve_waiters(); }) {}

private:
    friend class PooledReader;
    void serve_waiters();
    [[nodiscard]] bool evict_one();

    Database& database_;
    MemoryUse use_;
    std::list<PooledReader*> holders_;
    std::list<PooledReader*> waiters_;
    Timer serving_;
};

// A BodyReader whose buffers come from the pool. `wake` must not call back into it.
class PooledReader {
public:
    PooledReader(ReadAheadPool& pool, Body body, std::function<void()> wake);
    PooledReader(const PooledReader&) = delete;
    PooledReader& operator=(const PooledReader&) = delete;
    ~PooledReader() { leave(); }

    // As BodyReader::read().
    [[nodiscard]] Result<Bytes> read(std::uint64_t offset);

private:
    friend class ReadAheadPool;
    [[nodiscard]] bool fits() const;
    void open();
    void join(std::list<PooledReader*>& list);
    void leave();

    ReadAheadPool& pool_;
    Context& context_;
    Body body_;
    std::function<void()> wake_;
    std::optional<BodyReader> reader_;
    ReadFailures failures_;  // kept across evictions
    MemoryCharge charge_;
    std::list<PooledReader*>* list_ = nullptr;  // the pool's list that it is in
    std::list<PooledReader*>::iterator place_;
    bool awaits_disk_ = false;
    Instant active_at_;
    std::optional<Instant> first_bytes_at_;  // since it got its buffers
};

}  // namespace ferry::store
