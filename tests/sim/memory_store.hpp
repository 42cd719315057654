// Simulated disk with fault injection: an in-memory store whose operations take simulated time, and which
// loses unsynced data in a power cut.
#pragma once

#include <deque>
#include <map>

#include "common/base/units.hpp"
#include "common/base/weak_guard.hpp"
#include "queue/store/body/body_format.hpp"
#include "queue/store/log/log_entry.hpp"
#include "tests/sim/clock.hpp"

namespace ferry::sim {

// Faults that the checks must catch. Each has the effect of a bug in the node.
enum class PlantedBug {
    none,
    answer_before_commit,
    cursor_apart,
    tags_unchecked,
    seals_unchecked,
    signatures_unchecked,
    no_second_copy
};

// The state that survives a crash.
struct Disk {
    // A large body's content file and sidecar.
    struct File final : store::BodyStorage {
        Result<Bytes> read(store::BodyPart part, std::uint64_t offset, std::size_t length) override;
        Result<> write(store::BodyPart part, std::uint64_t offset, std::span<const Bytes> pieces) override;
        // Whether a power cut would leave the first `size` bytes of the message.
        [[nodiscard]] bool has_synced(store::BodyId id, std::uint64_t size) const;

        std::string bytes;
        std::size_t synced_bytes = 0;  // the rest is only in the page cache
        std::string sidecar;
        std::size_t synced_sidecar_bytes = 0;
    };

    std::map<std::string, Bytes, std::less<>> records;
    std::map<store::BodyId, File> files;
    // The last is the active one. No entry lies at offset zero.
    std::map<store::SegmentId, std::string> segments{{store::SegmentId{1}, " "}};
    // For the ledger: the checksum of each waiting message's body, and each partition's end.
    std::map<std::pair<store::PartitionId, std::uint64_t>, std::uint64_t> messages;
    std::map<store::PartitionId, std::uint64_t> ends;
    std::uint64_t segment_bytes = 64 * kibibyte;
    Duration slowest = 3ms;
    std::uint64_t free_bytes = 1024 * gibibyte;
    bool keeps_page_cache = false;  // a crash is then a kill, not a power cut
    bool fails_files = false;
    std::map<store::BodyId, Code> read_errors;
    bool fails_commits = false;
    PlantedBug bug = PlantedBug::none;
    std::uint64_t seeks = 0;

    void wipe();
    // What `ferry restore` would make of a backup of this disk, which must hold no retained copies.
    [[nodiscard]] Disk restored(Random& random) const;
    void lose_power(Random& random);
};

class MemoryStore final : public store::Store {
public:
    // Sees each commit, and the place of its entries, just before the disk has it.
    using OnDurable = std::function<void(const store::Commit&, store::LogPosition)>;

    MemoryStore(Clock& clock, Disk& disk, std::function<void()> wake, OnDurable on_durable = {});

    Result<std::optional<store::Record>> seek(std::string_view from, std::string_view to) override;
    void commit(store::OperationId id, std::shared_ptr<const store::Commit> commit) override;
    store::LogPosition log_end() override { return log_end_; }
    Result<Bytes> read_log(store::LogPosition from, std::size_t length) override;
    std::optional<std::uint64_t> segment_bytes(store::SegmentId segment) override;
    std::uint64_t reserved_bytes() override { return 4 * mebibyte; }
    void write_body(store::OperationId id, store::BodyId body, std::uint64_t offset,
                    std::vector<Bytes> parts) override;
    void sync_body(store::OperationId id, store::BodyId body) override;
    void read_body(store::OperationId id, store::BodyId body, std::uint64_t offset,
                   std::size_t length) override;
    void remove_body(store::BodyId body) override;
    Result<std::vector<store::BodyId>> list_bodies() override;
    std::uint64_t free_bytes() override { return disk_.free_bytes; }
    std::optional<store::Completion> poll_completion() override;

private:
    Duration latency() { return clock_.random.between(20us, disk_.slowest); }
    void apply(const store::Commit& commit);
    void start_segment();
    void remove_unused_segments();
    [[nodiscard]] store::LogPosition end_on_disk() const;
    void complete(store::OperationId id, Result<Bytes> result);
    void in_turn(store::BodyId body, std::function<void()> action);

    Clock& clock_;
    Disk& disk_;
    std::function<void()> wake_;
    OnDurable on_durable_;
    store::LogPosition log_end_;
    std::optional<store::OperationId> committing_;
    std::deque<store::Completion> completions_;
    std::map<store::BodyId, Instant> busy_until_;
    WeakGuard weak_guard_;
};

}  // namespace ferry::sim
