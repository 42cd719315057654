#include "queue/store/body/body.hpp"

#include <algorithm>

#include "common/base/checksum.hpp"

namespace ferry::store {
namespace {

constexpr std::uint64_t span_blocks = 4;  // read in one call
constexpr std::uint64_t span_bytes = span_blocks * block_bytes;
// A disk may read a weak sector at a later try. After so many, the body counts as damaged.
constexpr int max_tries_of_a_sector = 5;
constexpr Duration read_retry_interval = 2s;
constexpr std::size_t max_copied_piece_bytes = 8 * kibibyte;
// Whole blocks wait this long for a write to fill, so a slow sender holds little memory.
constexpr Duration write_delay = 20ms;
// After a longer transfer, the first blocks are no longer fresh.
constexpr Duration max_fresh_writing = 10min;

// A reader that is evicted tries again sooner. That try does not count, so the disk still gets its time.
int count_try(ReadFailures::Tries& tries, Instant now) {
    if (tries.count == 0 || now - tries.counted_at >= read_retry_interval) {
        tries = {tries.count + 1, now};
    }
    return tries.count;
}

}  // namespace

Body Body::of(Bytes bytes) {
    std::uint64_t chain = 0;
    for (std::size_t offset = 0; offset < bytes.size(); offset += block_bytes) {
        chain = ferry::checksum(ferry::checksum(bytes.view().substr(offset, block_bytes)), chain);
    }
    return {bytes.size(), chain, std::nullopt, std::move(bytes)};
}

void Body::encode(Encoder& out) const {
    out.number(size).fixed(checksum).flag(file.has_value());
    if (file) {
        out.fixed(static_cast<std::uint64_t>(*file));
    } else {
        out.raw(bytes.view());
    }
}

Body Body::decode(Decoder& in, const Bytes& record) {
    Body body{in.number(), in.fixed()};
    if (in.flag()) {
        body.file = static_cast<BodyId>(in.fixed());
    } else {
        body.bytes = record.share(in.raw(body.size));
    }
    return body;
}

void BlockBuffer::append(Bytes bytes) {
    size_ += bytes.size();
    if (bytes.size() <= max_copied_piece_bytes) {
        tail_ += bytes.view();
        return;
    }
    end_tail();
    pieces_.push_back(std::move(bytes));
}

void BlockBuffer::end_tail() {
    if (!tail_.empty()) {
        pieces_.emplace_back(std::exchange(tail_, {}));
    }
}

std::vector<Bytes> BlockBuffer::take(std::uint64_t length) {
    end_tail();
    size_ -= length;
    std::vector<Bytes> taken;
    for (const Bytes& piece : std::exchange(pieces_, {})) {
        const std::size_t count = std::min<std::uint64_t>(length, piece.size());
        if (count > 0) {
            taken.push_back(piece.slice(0, count));
        }
        tail_ += piece.view().substr(count);
        length -= count;
    }
    return taken;
}

BodyWriter::BodyWriter(Database& database, std::function<void()> wake, std::uint64_t inline_bytes)
    : database_(database),
      wake_(std::move(wake)),
      inline_bytes_(inline_bytes),
      began_(database.context().now.instant) {}

BodyWriter::BodyWriter(Database& database, std::function<void()> wake, const Body& synced)
    : database_(database),
      wake_(std::move(wake)),
      written_(synced),
      synced_(synced),
      queued_size_(synced.size) {}

std::unique_ptr<BodyWriter> BodyWriter::adopt(Database& database, const Body& whole) {
    auto writer = std::make_unique<BodyWriter>(database, [] {}, whole);
    writer->finished_ = writer->owns_file_ = true;
    return writer;
}

BodyWriter::~BodyWriter() {
    if (owns_file_) {
        database_.remove_unreferenced(*written_.file);
    }
}

void BodyWriter::append(Bytes bytes) {
    FERRY_ASSERT(!finished_);
    buffer_.append(std::move(bytes));
    if (!written_.file && size() > inline_bytes_) {
        written_.file = static_cast<BodyId>(database_.context().random.next());
        owns_file_ = true;
    }
    if (written_.file && buffer_.full()) {
        write(buffer_.whole_block_bytes());
    } else if (written_.file && buffer_.whole_block_bytes() > 0) {
        writing_.within(write_delay);
    }
}

void BodyWriter::write(std::uint64_t length) {
    writing_.cancel();
    if (length == 0) {
        return;
    }
    database_.write_body(*written_.file, std::exchange(queued_size_, queued_size_ + length),
                         buffer_.take(length), weak_guard_.guard([this, length](const Result<Bytes>& result) {
                             written_.size += length;
                             if (result) {
                                 written_.checksum = Decoder(result->view()).fixed();
                             } else if (!error_) {
                                 error_ = result.error();
                             }
                             call_copy(wake_);
                         }));
}

// Operations complete in order, so when a sync completes, `written_` is exactly what it covers.
void BodyWriter::sync() {
    if (error_ || unsynced_bytes() == 0) {
        return;
    }
    write(buffer_.whole_block_bytes());
    if (std::exchange(syncing_, true)) {
        return;
    }
    database_.sync_body(*written_.file, weak_guard_.guard([this](const Result<Bytes>& result) {
        syncing_ = false;
        if (!error_ && result) {
            synced_ = written_;
        } else if (!error_) {
            error_ = result.error();
        }
        if (finished_) {
            sync();
        }
        if (done() && began_ && database_.context().now.instant - *began_ < max_fresh_writing) {
            database_.note_written(*synced_.file);
        }
        call_copy(wake_);
    }));
}

void BodyWriter::finish() {
    finished_ = true;
    if (written_.file) {
        write(buffer_.size());
        sync();
        return;
    }
    std::string bytes;
    queued_size_ = buffer_.size();
    bytes.reserve(queued_size_);
    for (const Bytes& piece : buffer_.take(queued_size_)) {
        bytes += piece.view();
    }
    synced_ = written_ = Body::of(Bytes(std::move(bytes)));
}

BodyReader::BodyReader(Database& database, Body body, std::function<void()> wake, ReadFailures failures)
    : database_(database),
      body_(std::move(body)),
      wake_(std::move(wake)),
      failures_(std::move(failures)),
      retrying_(database.context(), [this] {
          std::erase_if(spans_, [](const auto& held) { return held.second && !*held.second; });
          call_copy(wake_);
      }) {}

void BodyReader::allow(std::uint64_t bytes) {
    max_spans_ahead_ = bytes / span_bytes - 2;
}

Result<Bytes> BodyReader::read(std::uint64_t offset) {
    FERRY_ASSERT(offset < body_.size);
    if (!body_.file) {
        return body_.bytes.slice(offset);
    }
    const std::uint64_t span = offset / span_bytes;
    if (!spans_.empty() && spans_.begin()->first < span) {
        spans_ahead_ = std::min(spans_ahead_ + 1, max_spans_ahead_);
    }
    std::erase_if(spans_,
                  [&](const auto& held) { return held.first < span || held.first > span + spans_ahead_; });
    for (std::uint64_t ahead = span; ahead <= span + spans_ahead_ && ahead * span_bytes < body_.size;
         ++ahead) {
        if (spans_.try_emplace(ahead).second) {
            fetch(ahead);
        }
    }
    const std::optional<Result<Bytes>>& held = spans_.at(span);
    if (!held || !*held) {
        return held.value_or(Bytes());
    }
    const std::uint64_t within = offset % span_bytes;
    if (within >= (*held)->size()) {
        return fail(Code::damaged, "body file {:016x} fails its checksum at byte {}",
                    static_cast<std::uint64_t>(*body_.file), span * span_bytes + (*held)->size());
    }
    return (*held)->slice(within, std::min(block_bytes - offset % block_bytes, body_.size - offset));
}

void BodyReader::fetch(std::uint64_t span) {
    database_.read_body(
        *body_.file, span * span_bytes, std::min(span_bytes, body_.size - span * span_bytes),
        weak_guard_.guard([this, span](Result<Bytes> bytes) {
            if (bytes) {
                failures_.tries.erase(span);
            } else if (bytes.error().code == Code::damaged &&
                       count_try(failures_.tries[span], database_.context().now.instant) <
                           max_tries_of_a_sector) {
                bytes.error().code = Code::failed;
            }
            if (!bytes) {
                retrying_.within(read_retry_interval);
                if (!std::exchange(failures_.logged, true)) {
                    database_.context().log.of(Component::store).error("{}", bytes.error().message);
                }
            }
            if (const auto held = spans_.find(span); held != spans_.end()) {
                held->second = std::move(bytes);
                call_copy(wake_);
            }
        }));
}

}  // namespace ferry::store
