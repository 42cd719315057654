// partition:  | text: queue | number: priority | number: end | number: messages | number: bytes |
//             | number: delivered watermark |
//             and as far as they are not empty: | flag: delayed | text: its deleted queue |
//             | number: copies | number: their bytes |
// expiry:     empty; the key holds the time at which the message expires or is due
#include "queue/partition/partition.hpp"

#include <algorithm>

#include "common/base/checksum.hpp"
#include "common/base/text.hpp"
#include "queue/partition/partitions.hpp"
#include "queue/reasons.hpp"

namespace ferry::queue {
namespace {

using store::Table;

std::uint64_t memory_cost(const Message& message) {
    return message.body.size + sizeof(Message) + 256;
}

}  // namespace

Partition::Partition(Partitions& partitions, PartitionId id, State state, bool saved)
    : partitions_(partitions),
      database_(partitions.database_),
      log_(partitions.log_),
      id_(id),
      state_(std::move(state)),
      saved_(saved),
      end_(database_, state_.end, [this] { owner_->on_partition_synced(); }),
      delivered_watermark_(database_, state_.delivered_watermark, [this] { owner_->on_partition_synced(); }) {
}

void Partition::attach(PartitionOwner& owner, Quota& quota) {
    owner_ = &owner;
    quota_ = &quota;
    quota.inherit(state_.usage);
    partitions_.by_queue_[state_.queue].insert(this);
}

void Partition::detach() {
    while (!in_memory_.empty()) {
        remove({in_memory_.begin()->first, in_memory_.begin()->second});
    }
    if (quota_ != nullptr) {
        quota_->remove(state_.usage);
        const auto fellows = partitions_.by_queue_.find(state_.queue);
        fellows->second.erase(this);
        if (fellows->second.empty()) {
            partitions_.by_queue_.erase(fellows);
        }
    }
    end_.reset(state_.end);
    delivered_watermark_.reset(0);
    owner_ = nullptr;
    quota_ = nullptr;
}

MessageTag Partition::tag(const PartitionEntry& stored) const {
    // Partition ids and numbers that were never stored are reused after a restart, so the tag adds a salt.
    const std::uint64_t salt =
        checksum(stored.message.accepted.time_since_epoch().count(), stored.message.body.checksum);
    return {static_cast<std::uint64_t>(id_), stored.number, static_cast<std::uint32_t>(salt >> 32)};
}

std::string Partition::key(Table table) const {
    return store::key(table).fixed(static_cast<std::uint64_t>(id_)).take();
}

std::string Partition::key(Table table, std::uint64_t number) const {
    return store::key(table).fixed(static_cast<std::uint64_t>(id_)).fixed(number).take();
}

// A delayed message begins to age when it is due.
std::optional<Duration> Partition::max_age() const {
    return state_.delayed || quota_ == nullptr ? std::nullopt : quota_->max_age();
}

std::optional<WallTime> Partition::deadline(const Message& message) const {
    const std::optional<Duration> age = max_age();
    return age ? std::min(message.accepted + *age, message.expires.value_or(WallTime::max()))
               : message.expires;
}

bool Partition::expired(const Message& message) const {
    return deadline(message).value_or(WallTime::max()) <= database_.context().clock();
}

Reason Partition::why_expired(const Message& message) const {
    const std::optional<Duration> age = max_age();
    return age && deadline(message) != message.expires ? expired_by_max_age(format_duration(*age))
                                                       : expired_by_ttl();
}

std::optional<WallTime> timeout_of(const Message& message, bool delayed) {
    return delayed && message.due ? std::min(*message.due, message.expires.value_or(WallTime::max()))
                                  : message.expires;
}

std::string timeout_key(WallTime timeout, PartitionId partition, std::uint64_t number) {
    return store::key(Table::expiry)
        .fixed(std::max(timeout, WallTime()).time_since_epoch().count())
        .fixed(static_cast<std::uint64_t>(partition))
        .fixed(number)
        .take();
}

void Partition::save() {
    saved_ = true;
    if (!std::exchange(record_due_, true)) {
        database_.before_commit(weak_guard_.guard([this] { write_record(); }));
    }
}

std::string Partition::State::encode() const {
    Encoder out;
    out.text(queue)
        .number(priority)
        .number(end)
        .number(usage.messages)
        .number(usage.bytes)
        .number(delivered_watermark);
    if (delayed || !deleted_queue.empty() || copies.messages > 0) {
        out.flag(delayed).text(deleted_queue);
    }
    if (copies.messages > 0) {
        out.number(copies.messages).number(copies.bytes);
    }
    return out.take();
}

std::optional<Partition::State> Partition::State::decode(std::string_view value) {
    Decoder in(value);
    State state{std::string(in.text()),
                static_cast<Priority>(in.number(highest_priority)),
                in.number(),
                {in.number(), in.number()},
                in.number(),
                in.more() && in.flag(),
                std::string(in.more() ? in.text() : ""),
                in.more() ? Usage{in.number(), in.number()} : Usage()};
    return in.finished() ? std::optional(std::move(state)) : std::nullopt;
}

void Partition::write_record() {
    database_.put(key(Table::partition), state_.encode());
    record_due_ = false;
}

std::uint64_t Partition::append(const Message& message) {
    const std::uint64_t number = state_.end++;
    const std::optional<WallTime> timeout = timeout_of(message);
    if (!message.persistent && !message.body.file && quota_->node_quota().take_memory(memory_cost(message))) {
        // Copy the bytes, because they may be a slice of a far larger buffer.
        in_memory_.emplace(number, message).first->second.body.bytes = Bytes(message.body.bytes.copy());
        if (timeout) {
            partitions_.timeouts_in_memory_.emplace(*timeout, id_, number);
        }
    } else {
        log_.append(id_, message.encode(number));
        if (message.body.file) {
            database_.add_reference(*message.body.file);
        }
        if (timeout) {
            database_.put(timeout_key(*timeout, id_, number), {});
        }
        if (message.source.stream != 0) {
            partitions_.arrivals_.add(message.source, id_, number);
        }
        state_.usage.add({1, message.body.size});
        save();
    }
    if (timeout) {
        partitions_.watch(*timeout);
    }
    if (const std::optional<Duration> age = age_watched_ ? std::nullopt : max_age()) {
        partitions_.watch_age(*this, message.accepted + *age);
    }
    quota_->add({1, message.body.size});
    end_.set(state_.end);
    return number;
}

void Partition::remove(const PartitionEntry& stored) {
    const std::optional<WallTime> timeout = timeout_of(stored.message);
    if (in_memory_.erase(stored.number) > 0) {
        if (timeout) {
            partitions_.timeouts_in_memory_.erase({*timeout, id_, stored.number});
        }
        quota_->node_quota().give_back_memory(memory_cost(stored.message));
        quota_->remove({1, stored.message.body.size});
        return;
    }
    if (log_.first(id_, stored.number) != stored.number) {
        return;  // it was found damaged after it had been read
    }
    remove_stored(stored);
    count_out(stored.number, stored.message.body.size);
}

void Partition::remove_stored(const PartitionEntry& stored) {
    log_.remove(id_, stored.number);
    if (stored.message.body.file) {
        release_file(stored.message.body, stored.holding);
    }
    if (const std::optional<WallTime> timeout = timeout_of(stored.message)) {
        database_.erase(timeout_key(*timeout, id_, stored.number));
    }
}

void Partition::release_file(const store::Body& body, store::Holding holding) {
    if (database_.release(*body.file, holding) && holding == store::Holding::copy) {
        partitions_.set_shared_copy_bytes(minus(partitions_.shared_copy_bytes(), body.size));
    }
}

// The entry in the expiry index stays, and ends the copy.
bool Partition::turn_into_copy(const PartitionEntry& stored) {
    if (log_.first(id_, stored.number) != stored.number) {
        return false;
    }
    log_.retain(id_, stored.number);
    if (stored.message.body.file) {
        if (database_.add_reference(*stored.message.body.file, store::Holding::copy)) {
            partitions_.set_shared_copy_bytes(partitions_.shared_copy_bytes() + stored.message.body.size);
        }
        database_.release(*stored.message.body.file);
    }
    state_.copies.add({1, stored.message.body.size});
    count_out(stored.number, stored.message.body.size);
    return true;
}

std::optional<PartitionEntry> Partition::first_copy(std::uint64_t from, std::uint64_t to) {
    std::optional<PartitionEntry> found;
    for (auto number = copy_numbers().first(from); number && *number < to && !database_.failure();
         number = copy_numbers().first(from)) {
        const store::LogEntry* entry = log_.read(id_, *number);
        if (entry != nullptr && entry->body_intact && found.emplace().message.read(*entry)) {
            found->number = *number;
            found->holding = store::Holding::copy;
            break;
        }
        found.reset();
        drop_damaged_copy(*number, entry);
    }
    return found;
}

void Partition::remove_copy(const PartitionEntry& copy) {
    remove_stored(copy);
    count_out_copy(copy.message.body.size);
}

void Partition::drop_copy(const PartitionEntry& copy) {
    remove_copy(copy);
    if (owner_ != nullptr) {
        owner_->on_copy_dropped(copy.number, &copy.message);
    }
}

void Partition::drop_damaged_copy(std::uint64_t number, const store::LogEntry* entry) {
    if (entry != nullptr && entry->body.file) {
        release_file(entry->body, store::Holding::copy);
    }
    count_out_copy(entry != nullptr ? entry->body.size : 0);
    log_.remove(id_, number);
    partitions_.losses_.record_copy(state_.queue);
    if (owner_ != nullptr) {
        owner_->on_copy_dropped(number, nullptr);
    }
}

void Partition::count_out_copy(std::uint64_t size) {
    state_.copies.remove({1, state_.copies.messages <= 1 ? state_.copies.bytes : size});
    save();
}

void Partition::count_out(std::uint64_t number, std::uint64_t size) {
    partitions_.arrivals_.on_left(id_, number);
    // The size of a damaged message is unknown, so its bytes are counted until the partition is empty.
    const Usage gone{1, state_.usage.messages <= 1 ? state_.usage.bytes : size};
    state_.usage.remove(gone);
    if (quota_ != nullptr) {
        quota_->remove(gone);
    }
    save();
}

void Partition::quarantine(const PartitionEntry& stored, const Error& why) {
    if (stored.is_copy() && copy_numbers().contains(stored.number)) {
        partitions_.losses_.record_copy(state_.queue);
        drop_copy(stored);
    } else if (log_.first(id_, stored.number) == stored.number) {
        const store::LogEntry entry = stored.message.encode(stored.number);
        give_up(stored.number, &entry, why.message);
    }
}

// `entry` is what is left of the message, if anything.
void Partition::give_up(std::uint64_t number, const store::LogEntry* entry, std::string_view why) {
    Loss loss{state_.queue, number, 1};
    if (entry != nullptr) {
        store::LogEntry remains = *entry;
        if (!remains.body_intact) {
            remains.body.bytes = log_.read_damaged_body(id_, remains);
        }
        if (const auto message = Message::decode(remains)) {
            loss.name_after(*message);
        }
        database_.put(store::key(Table::quarantine).raw(key(Table::message, number)).take(),
                      remains.to_record());
    }
    const std::uint64_t size = entry != nullptr ? entry->body.size : 0;
    log_.remove(id_, number);
    count_out(number, size);
    // Nobody waits for the messages of a deleted queue.
    if (!state_.queue.empty()) {
        partitions_.arrivals_.on_damaged(id_, number);
        partitions_.losses_.record(loss, why);
    }
}

std::optional<PartitionEntry> Partition::first_even_unsynced(std::uint64_t from, std::uint64_t to) {
    to = std::min(to, state_.end);
    const auto held = in_memory_.lower_bound(from);
    const bool in_range = held != in_memory_.end() && held->first < to;
    // One named result, so that the message is built in place.
    std::optional<PartitionEntry> found;
    if (!read_first_stored(from, in_range ? held->first : to, found) && in_range) {
        found = {held->first, held->second};
    }
    return found;
}

bool Partition::read_first_stored(std::uint64_t from, std::uint64_t to,
                                  std::optional<PartitionEntry>& found) {
    for (auto number = log_.first(id_, from); number && *number < to; number = log_.first(id_, from)) {
        const store::LogEntry* entry = log_.read(id_, *number);
        if (entry != nullptr && entry->body_intact && found.emplace().message.read(*entry)) {
            found->number = *number;
            return true;
        }
        found.reset();
        if (database_.failure()) {
            break;
        }
        give_up(*number, entry, "it fails its checksum");
    }
    return false;
}

void Partition::set_delivered_watermark(std::uint64_t number) {
    if (number == state_.delivered_watermark) {
        return;
    }
    const bool lowered = number < state_.delivered_watermark;
    state_.delivered_watermark = number;
    save();
    if (lowered) {
        delivered_watermark_.reset(std::min(number, delivered_watermark_.synced()));
    }
    delivered_watermark_.set(number);
}

}  // namespace ferry::queue
