// partial:  | number: size | fixed: checksum | time: last added to | the synced part, as a body |
//           | the copy of its head |
#include "channel/transfer/partial_message.hpp"

namespace ferry::channel {
namespace {

// A power cut loses the bytes since the last checkpoint. On a fast link, short checkpoints also keep the disk
// from stalling for long. But each costs a sync and a commit, so a slow disk gets fewer.
constexpr Duration slow_checkpoint_interval = 100ms;
constexpr std::uint64_t fast_checkpoint_bytes = 256 * kibibyte;  // from here on, the shorter interval applies
constexpr Duration fast_checkpoint_interval = 15ms;
constexpr Duration max_fast_sync_time = 50ms;
constexpr std::uint64_t max_checkpoint_bytes = 64 * mebibyte;

}  // namespace

Encoder stream_prefix(store::Table table, const StreamId& id) {
    Encoder key = store::key(table);
    id.encode(key);
    return key;
}

PartialMessage::PartialMessage(store::Database& database, const StreamId& id, const Fragment& first,
                               std::function<void()> wake)
    : database_(database),
      key_(stream_prefix(store::Table::partial, id).fixed(first.start.number).take()),
      wake_(std::move(wake)),
      number_(first.start.number),
      size_(first.size),
      checksum_(first.checksum),
      touched_(database.context().clock()),
      writer_(std::make_unique<store::BodyWriter>(
          database, [this] { on_disk(); }, size_ > store::max_inline_bytes ? 0 : size_)),
      syncing_(database.context(), [this] { checkpoint(); }) {}

std::unique_ptr<PartialMessage> PartialMessage::load(store::Database& database, const store::Entry& entry,
                                                     std::function<void()> wake) {
    Decoder parts = store::key_parts(entry.key);
    const StreamId id = StreamId::decode(parts);
    Decoder in(entry.value.view());
    const Fragment first{.start = {parts.fixed(), 0}, .size = in.number(), .checksum = in.fixed()};
    const WallTime touched = in.time();
    const store::Body synced = store::Body::decode(in, entry.value);
    queue::HeadCapture head = queue::HeadCapture::decode(in, synced.size);
    if (!entry.intact || !in.finished() || !synced.file) {
        database.quarantine(entry, "the record of a half-received message");
        return nullptr;
    }
    auto partial = std::make_unique<PartialMessage>(database, id, first, std::move(wake));
    partial->writer_ =
        std::make_unique<store::BodyWriter>(database, [self = partial.get()] { self->on_disk(); }, synced);
    partial->recorded_bytes_ = synced.size;
    partial->touched_ = touched;
    partial->head_ = std::move(head);
    partial->salvage_ =
        std::make_unique<store::BodyReader>(database, store::Body{.size = first.size, .file = synced.file},
                                            [self = partial.get()] { self->salvage(); });
    partial->salvage();
    return partial;
}

// After a process is killed, the file still has all written blocks, synced or not. They are written again so
// that the next sync covers them. The last block is fetched again, because only the sender's last fragment
// completes the message.
void PartialMessage::salvage() {
    while (writer_->size() + store::block_bytes < size_) {
        const Result<Bytes> block = salvage_->read(writer_->size());
        if (!block) {
            break;
        }
        if (block->empty()) {
            return;
        }
        head_.append(block->view());
        writer_->append(*block);
    }
    salvage_.reset();
    on_disk();
}

void PartialMessage::append(const Fragment& fragment) {
    last_ = {.start = fragment.start,
             .expires = fragment.expires,
             .due = fragment.due,
             .envelope = Bytes(fragment.envelope.copy())};
    if (size_ > store::max_inline_bytes) {
        head_.append(fragment.data.view());
    }
    touched_ = database_.context().clock();
    writer_->append(fragment.data);
    fragment.ends_message() ? writer_->finish() : schedule_checkpoint();
}

void PartialMessage::schedule_checkpoint() {
    const std::uint64_t bytes = writer_->unsynced_bytes();
    if (bytes == 0 || writer_->syncing() || error()) {
        return;
    }
    const bool is_fast = bytes >= fast_checkpoint_bytes && sync_time_ <= max_fast_sync_time;
    const Duration interval = is_fast ? fast_checkpoint_interval : slow_checkpoint_interval;
    const Duration left = checkpointed_ + interval - database_.context().now.instant;
    left <= 0s || bytes >= max_checkpoint_bytes ? checkpoint() : syncing_.after(left);
}

void PartialMessage::checkpoint() {
    syncing_.cancel();
    checkpointed_ = database_.context().now.instant;
    writer_->sync();
}

void PartialMessage::on_disk() {
    const store::Body& synced = writer_->synced();
    if (synced.size > recorded_bytes_ && synced.size < size_) {
        sync_time_ = database_.context().now.instant - checkpointed_;
        if (std::exchange(recorded_bytes_, synced.size) == 0) {
            database_.add_reference(*synced.file);
            writer_->hand_over();
        }
        Encoder out;
        synced.encode(out.number(size_).fixed(checksum_).time(touched_));
        head_.encode(out);
        database_.put(key_, out.take());
    }
    schedule_checkpoint();
    wake_();
}

std::uint64_t PartialMessage::backlog_bytes() const {
    return done() ? writer_->synced().bytes.size() : writer_->unwritten_bytes();
}

void PartialMessage::discard() {
    if (std::exchange(recorded_bytes_, 0) > 0) {
        database_.erase(key_);
        database_.release(*writer_->synced().file);
    }
}

}  // namespace ferry::channel
