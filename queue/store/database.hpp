// Group commit, with a commit delay and read-your-writes: the event loop's key-value interface to the Store.
// Changes collect in a group while the previous group commits, and reads see them at once. The database also
// owns the record checksums (over key and value) and the reference counts of body files.
//
// After a failed commit or read, nothing more commits and no callback runs, so nothing more is acknowledged.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/context.hpp"
#include "queue/store/keys.hpp"
#include "queue/store/store.hpp"

namespace ferry::store {

using CommitNumber = std::uint64_t;

// Why a message is stored: it waits for delivery, or it was delivered and this is its retained copy.
enum class Holding { waiting, copy };

// Commit delay. A commit costs as much processor time as tens of messages, so a group may wait a few
// milliseconds for more changes. Its most urgent waiter decides. A node is busy if its last commit had many
// messages.
enum class Urgency {
    relaxed,  // waits to share the next message's sync; also for a group that has no waiter
    normal,   // waits on a busy node; on a quiet one, only while it is smaller than the last group
    sender,   // like `normal`, but never waits once it is as large as the last group
    prompt,   // never waits
};

struct Entry {
    std::string key;
    Bytes value;
    bool intact = true;  // if false, `value` is the raw stored bytes, and must not be trusted
};

class Database {
public:
    using Done = std::function<void(Result<Bytes>)>;

    Database(Context& context, Store& store) : context_(context), store_(store) {}

    // Checks the format and the owner, or writes them into an empty store, and removes body files that
    // no record refers to.
    [[nodiscard]] Result<> open();

    void put(std::string key, std::string value);
    void erase(std::string key);
    [[nodiscard]] std::optional<Entry> get(const std::string& key);
    // The first record with from <= key < to.
    [[nodiscard]] std::optional<Entry> seek(std::string_view from, std::string_view to);
    // Every record whose key starts with `prefix`, in order. `visit` may change records.
    void scan(const std::string& prefix, const std::function<void(const Entry&)>& visit);
    // Moves a damaged record to the quarantine table, where nothing reads or deletes it, and raises an event.
    void quarantine(const Entry& entry, std::string_view what);

    // The number of the commit that will hold every change made so far, and that of the last synced commit.
    [[nodiscard]] CommitNumber pending_commit() const { return started_ + (has_open_group() ? 1 : 0); }
    [[nodiscard]] CommitNumber synced() const { return synced_; }
    // Makes sure that a group is open, so that pending_commit() is the next commit. Use it for a change in
    // memory that must not become visible before the writes that follow it are synced.
    void open_group();
    // For a record that changes with every message: `write` runs once, just before the open group commits.
    void before_commit(std::function<void()> write) { writers_.push_back(std::move(write)); }
    // Calls `done`, from run_completions(), once every change made so far is synced.
    void after_commit(std::function<void()> done, Urgency urgency = Urgency::prompt);
    // Raises the urgency of the open group, if there is one.
    void expedite(Urgency urgency);

    // The log, for MessageLog. log_end() and append_to_log() are for a before_commit() function.
    [[nodiscard]] LogPosition log_end() const;
    void append_to_log(Bytes part);
    // Call it for each message that the open group will append. Its bytes then count in unwritten_bytes().
    void expect_in_log(std::uint64_t bytes);
    // Asks for a new active segment after the open group.
    void end_segment();
    // Empty after a failure.
    [[nodiscard]] Bytes read_log(LogPosition from, std::size_t length);
    [[nodiscard]] SegmentId active_segment() const { return store_.log_end().segment; }
    [[nodiscard]] std::optional<std::uint64_t> segment_bytes(SegmentId id) const {
        return store_.segment_bytes(id);
    }
    [[nodiscard]] std::uint64_t reserved_bytes() const { return store_.reserved_bytes(); }

    // Reference counting: a body file exists as long as records refer to it.
    // These two return whether other records of the same holding refer to it.
    bool add_reference(BodyId body, Holding holding = Holding::waiting);
    bool release(BodyId body, Holding holding = Holding::waiting);
    [[nodiscard]] bool is_referenced(BodyId body);
    // Whether one record refers to the file, and nothing pins it.
    [[nodiscard]] bool has_one_user(BodyId body);
    // Keeps the file until the result is destroyed. For a reader whose message may be removed meanwhile.
    [[nodiscard]] std::shared_ptr<void> pin(BodyId body);
    void write_body(BodyId body, std::uint64_t offset, std::vector<Bytes> parts, Done done);
    void sync_body(BodyId body, Done done);
    void read_body(BodyId body, std::uint64_t offset, std::size_t length, Done done);
    void remove_unreferenced(BodyId body);
    // Says that this run has just written the whole file, and checksummed it on the way. For a second,
    // is_fresh() then tells a reader that checking it again would show nothing new.
    void note_written(BodyId body) { last_written_ = {body, context_.now.instant}; }
    [[nodiscard]] bool is_fresh(BodyId body) const {
        return last_written_ && last_written_->first == body &&
               context_.now.instant - last_written_->second < 1s;
    }

    // Takes the store's completions and runs their callbacks. Returns whether there were any.
    bool run_completions();
    // Commits the open group, unless it is empty or the previous commit is still running.
    void flush();
    // Keeps the open group from committing until release_commit(), for one atomic change that takes several
    // turns.
    void hold_commit();
    void release_commit() { held_ = false; }
    // True from hold_commit() until that commit is synced.
    [[nodiscard]] bool awaits_held_commit() const { return held_commit_ > synced_; }
    // When to call flush(), by the open group's Urgency. Nothing if the call would have no effect.
    [[nodiscard]] std::optional<Instant> commit_due() const;
    // Whether run_completions() has a callback to run, even if the store has completed nothing.
    [[nodiscard]] bool has_callbacks() const;
    [[nodiscard]] bool idle() const { return pending_commit() == synced_ && operations_.empty(); }

    // Bytes in memory on their way to the disk.
    [[nodiscard]] std::uint64_t unwritten_bytes() const { return unwritten_bytes_; }
    // Free space on the disk. The value is cached until a write ends, and for 50 ms at most. So every byte is
    // counted either here or as unwritten.
    [[nodiscard]] std::uint64_t free_bytes();
    void forget_free_bytes() { free_bytes_at_.reset(); }
    // For how long the running commit has run. Zero if there is none.
    [[nodiscard]] Duration commit_age() const {
        return started_ > synced_ ? context_.now.instant - commit_started_at_ : Duration();
    }
    [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }
    // Ends all commits, as a failed disk does. For damage that must not be worked around.
    void set_failure(Error error);
    [[nodiscard]] Context& context() const { return context_; }

private:
    struct Pin;

    [[nodiscard]] bool has_open_group() const {
        return !open_group_.empty() || !writers_.empty() || writing_;
    }
    Result<> check_format(bool has_bodies);
    std::optional<Record> seek_committed(std::string_view from, std::string_view to);
    OperationId track(Done done);
    void once_formatted(std::function<void()> operation);

    Context& context_;
    Store& store_;
    Changes open_group_;
    std::vector<std::function<void()>> writers_;
    std::vector<Bytes> open_entries_;
    std::uint64_t open_entry_bytes_ = 0;
    std::uint64_t open_messages_ = 0;
    std::uint64_t last_messages_ = 0;  // in the last commit that has started
    Urgency urgency_ = Urgency::relaxed;
    bool ends_segment_ = false;
    bool writing_ = false;  // the before_commit() functions are running
    std::shared_ptr<const Commit> committing_;
    CommitNumber started_ = 0;
    CommitNumber synced_ = 0;
    CommitNumber held_commit_ = 0;
    bool held_ = false;
    Instant commit_started_at_;
    std::deque<std::pair<CommitNumber, std::function<void()>>> waiters_;
    std::map<OperationId, Done> operations_;
    std::optional<std::vector<std::function<void()>>> before_format_;
    std::uint64_t operations_started_ = 0;
    std::uint64_t gathered_bytes_ = 0;
    std::uint64_t unwritten_bytes_ = 0;
    std::uint64_t free_bytes_ = 0;
    std::optional<Instant> free_bytes_at_;
    std::optional<std::pair<BodyId, Instant>> last_written_;
    std::optional<Error> failure_;
    std::map<BodyId, CommitNumber> unreferenced_;  // with the unsynced commit that drops the last reference
    std::map<BodyId, std::weak_ptr<Pin>> pins_;
};

// The error for damage that `ferry salvage` can mend. `what` is a whole clause.
[[nodiscard]] Error needs_salvage(std::string_view what);

// The first key after all that start with `prefix`.
[[nodiscard]] std::string prefix_end(std::string prefix);

}  // namespace ferry::store
