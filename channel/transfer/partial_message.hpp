// Reassembly and resumable transfer: a message that the destination has received in part. A large message is
// checkpointed (synced and recorded) as it grows, so the transfer resumes from there after a restart.
#pragma once

#include <functional>
#include <memory>

#include "channel/wire/fragment.hpp"
#include "queue/head_capture.hpp"
#include "queue/store/body/body.hpp"

namespace ferry::channel {

// The key prefix of one stream's records.
[[nodiscard]] Encoder stream_prefix(store::Table table, const StreamId& id);

class PartialMessage {
public:
    // `wake` runs after each disk operation, and must not destroy this object.
    PartialMessage(store::Database& database, const StreamId& id, const Fragment& first,
                   std::function<void()> wake);
    // Null if the record is damaged; it is then quarantined.
    [[nodiscard]] static std::unique_ptr<PartialMessage> load(store::Database& database,
                                                              const store::Entry& entry,
                                                              std::function<void()> wake);

    // True after load(), while intact blocks beyond the checkpoint are recovered. Do not append meanwhile.
    [[nodiscard]] bool salvaging() const { return salvage_ != nullptr; }

    // Whether the fragment belongs to the same message as the earlier fragments.
    [[nodiscard]] bool matches(const Fragment& fragment) const {
        return fragment.size == size_ && fragment.checksum == checksum_;
    }
    void append(const Fragment& fragment);

    // The whole body is synced.
    [[nodiscard]] bool done() const { return writer_->done(); }
    [[nodiscard]] bool sound() const { return writer_->synced().checksum == checksum_; }
    [[nodiscard]] const std::optional<Error>& error() const { return writer_->error(); }
    [[nodiscard]] const store::Body& body() const { return writer_->synced(); }
    [[nodiscard]] Bytes head() { return body().file ? head_.take() : Bytes(); }
    // Passes ownership of the body to a stored message. Call discard() afterwards.
    void hand_over() { writer_->hand_over(); }
    // Erases the checkpoint record.
    void discard();

    [[nodiscard]] Position position() const { return {number_, writer_->size()}; }
    [[nodiscard]] std::uint64_t size() const { return size_; }
    [[nodiscard]] std::uint64_t recorded_bytes() const { return recorded_bytes_; }
    [[nodiscard]] std::uint64_t backlog_bytes() const;
    // The fragment's metadata only, without its data.
    [[nodiscard]] const Fragment& last_fragment() const { return last_; }
    [[nodiscard]] WallTime touched() const { return touched_; }

private:
    void schedule_checkpoint();
    void checkpoint();
    void on_disk();
    void salvage();

    store::Database& database_;
    std::string key_;
    std::function<void()> wake_;
    std::uint64_t number_;
    std::uint64_t size_;
    std::uint64_t checksum_;
    Fragment last_;
    queue::HeadCapture head_;
    WallTime touched_;
    std::unique_ptr<store::BodyWriter> writer_;
    std::unique_ptr<store::BodyReader> salvage_;
    std::uint64_t recorded_bytes_ = 0;
    Instant checkpointed_ = database_.context().now.instant;
    Duration sync_time_{};  // of the last checkpoint
    Timer syncing_;
};

}  // namespace ferry::channel
