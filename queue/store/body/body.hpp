// Message body storage, with a checksum for each block. A small body is stored inline in the message's
// record. A large body is streamed to a file (body_format.hpp), and is never in memory as a whole.
//
// The checksum of a whole body chains the checksums of its blocks, so a half-written body can be resumed
// without reading it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/weak_guard.hpp"
#include "queue/store/body/body_format.hpp"
#include "queue/store/database.hpp"

namespace ferry::store {

constexpr std::uint64_t max_inline_bytes = 2 * block_bytes;

struct Body {
    std::uint64_t size = 0;
    std::uint64_t checksum = 0;
    std::optional<BodyId> file;
    Bytes bytes;  // if there is no file

    [[nodiscard]] static Body of(Bytes bytes);

    // | number: size | fixed: checksum | flag: in a file | fixed: the file's id, or the bytes |
    void encode(Encoder& out) const;
    // `record` is the buffer that `in` reads. An inline body shares that buffer.
    [[nodiscard]] static Body decode(Decoder& in, const Bytes& record);
};

// Write coalescing: gathers a body's pieces for one large write. Only small pieces are copied.
class BlockBuffer {
public:
    void append(Bytes bytes);
    // Removes the first `length` bytes. The rest is copied, so that it keeps no large buffer alive.
    [[nodiscard]] std::vector<Bytes> take(std::uint64_t length);

    [[nodiscard]] std::uint64_t size() const { return size_; }
    [[nodiscard]] std::uint64_t whole_block_bytes() const { return size_ / block_bytes * block_bytes; }
    [[nodiscard]] bool full() const { return size_ >= mebibyte; }

private:
    void end_tail();

    std::vector<Bytes> pieces_;
    std::string tail_;  // follows `pieces_`
    std::uint64_t size_ = 0;
};

// Writes a body as its bytes arrive. The destructor removes the file, unless hand_over() was called.
class BodyWriter {
public:
    // Bodies above `inline_bytes` go to a file. `wake` runs after each disk operation, and may destroy the
    // writer.
    BodyWriter(Database& database, std::function<void()> wake, std::uint64_t inline_bytes = max_inline_bytes);
    // Resumes a body from the synced() value of an earlier writer.
    BodyWriter(Database& database, std::function<void()> wake, const Body& synced);
    // Takes ownership of a complete, synced file that no record refers to. The writer is done() at once.
    [[nodiscard]] static std::unique_ptr<BodyWriter> adopt(Database& database, const Body& whole);
    BodyWriter(const BodyWriter&) = delete;
    BodyWriter& operator=(const BodyWriter&) = delete;
    ~BodyWriter();

    void append(Bytes bytes);
    // Writes the whole blocks so far, and starts to sync them unless a sync is under way.
    void sync();
    void finish();

    [[nodiscard]] std::uint64_t size() const { return queued_size_ + buffer_.size(); }
    // Bytes that wait for the disk. This leaves out up to 1 MiB that waits briefly for more bytes.
    [[nodiscard]] std::uint64_t unwritten_bytes() const { return queued_size_ - written_.size; }
    // Counts whole blocks only.
    [[nodiscard]] std::uint64_t unsynced_bytes() const {
        return queued_size_ + (written_.file ? buffer_.whole_block_bytes() : 0) - synced_.size;
    }
    [[nodiscard]] bool syncing() const { return syncing_; }
    // The prefix of the body that would survive a crash. Once done() is true, this is the whole body.
    [[nodiscard]] const Body& synced() const { return synced_; }
    [[nodiscard]] bool done() const { return finished_ && !error_ && synced_.size == size(); }
    [[nodiscard]] const std::optional<Error>& error() const { return error_; }

    // Says that a record now refers to the file.
    void hand_over() { owns_file_ = false; }

private:
    void write(std::uint64_t length);

    Database& database_;
    std::function<void()> wake_;
    std::uint64_t inline_bytes_ = 0;
    BlockBuffer buffer_;
    Body written_;
    Body synced_;
    std::uint64_t queued_size_ = 0;  // given to the store so far
    std::optional<Instant> began_;   // none if the body was resumed
    bool syncing_ = false;
    bool finished_ = false;
    bool owns_file_ = false;
    std::optional<Error> error_;
    Timer writing_{database_.context(), [this] { write(buffer_.whole_block_bytes()); }};
    WeakGuard weak_guard_;
};

struct ReadFailures {
    struct Tries {
        int count = 0;
        Instant counted_at;
    };

    std::map<std::uint64_t, Tries> tries;  // by span, since it was last read
    bool logged = false;
};

// Reads a body with read-ahead, which grows as the reading goes on. The store verifies the checksum of each
// block.
class BodyReader {
public:
    // `failures` are those of an earlier reader of this body, whose count of tries goes on.
    BodyReader(Database& database, Body body, std::function<void()> wake, ReadFailures failures = {});

    // Returns some bytes from `offset`, which must be below the size. An empty result means: wait for `wake`.
    // Only Code::damaged is final. After any other error, such as a lack of file descriptors, `wake` runs
    // when the reader is ready to try again.
    [[nodiscard]] Result<Bytes> read(std::uint64_t offset);
    // Lets the reader hold this much, in place of 1 MiB.
    void allow(std::uint64_t bytes);
    [[nodiscard]] const ReadFailures& failures() const { return failures_; }

private:
    void fetch(std::uint64_t span);

    Database& database_;
    Body body_;
    std::function<void()> wake_;
    std::map<std::uint64_t, std::optional<Result<Bytes>>> spans_;  // none while being read
    std::uint64_t spans_ahead_ = 0;
    std::uint64_t max_spans_ahead_ = 2;
    ReadFailures failures_;
    Timer retrying_;
    WeakGuard weak_guard_;
};

}  // namespace ferry::store
