// sent key:  | time: first sent | number: copies still on their way | text: why one did not arrive |
//            and, as far as they are not empty: | text: a sender's sequence numbers, see sequence_set.hpp |
//            | fixed: checksum of the body | flag: may be unrouted | text: dead address | flag: keyless |
//            its key is | fixed: checksum of the user | fixed: checksum of the address | the sender's key |
//            a sender's record has the time of its latest message
// key age:   empty; all the information is in the key
#include "queue/deduplication/deduplication_index.hpp"

#include "common/base/checksum.hpp"
#include "common/base/reasons.hpp"
#include "queue/partition/partition.hpp"

namespace ferry::queue {
namespace {

std::string age_key(WallTime sent, const std::string& record) {
    return store::key(store::Table::key_age).fixed(sent.time_since_epoch().count()).raw(record).take();
}

// A record's failure is the English sentence, a zero byte, and the packed code.
std::string stored_failure(const Error& why) {
    return why.message + '\0' + pack_code(why.reason());
}

Reason failure_in(std::string_view stored) {
    const std::size_t end = stored.find('\0');
    return unpack_code(end == std::string_view::npos ? "" : stored.substr(end + 1),
                       std::string(stored.substr(0, end)));
}

}  // namespace

DeduplicationIndex::DeduplicationIndex(store::Database& database, Duration lifetime)
    : database_(database), lifetime_(lifetime), sweeping_(database.context(), [this] { sweep(); }) {
    sweeping_.soon();
}

void DeduplicationIndex::set_lifetime(Duration lifetime) {
    lifetime_ = lifetime;
    sweeping_.soon();
}

std::string DeduplicationIndex::record_for(std::string_view user, std::string_view address,
                                           std::string_view key) {
    return store::key(store::Table::sent_key).fixed(checksum(user)).fixed(checksum(address)).raw(key).take();
}

// No real address contains a "/", so these records cannot collide with those of idempotency keys.
std::string DeduplicationIndex::record_for_sender(std::string_view user, std::string_view sender) {
    return record_for(user, "/sender", sender);
}

std::string DeduplicationIndex::record_for_serial(std::string_view user, std::string_view sender,
                                                  std::uint64_t serial) {
    return record_for(user, "/serial", Encoder().text(sender).number(serial).take());
}

// A damaged record reads as having no numbers, so a message may be duplicated, but none is lost.
bool DeduplicationIndex::has_serial(const std::string& record, std::uint64_t serial) {
    const auto changed = changed_serials_.find(record);
    return changed != changed_serials_.end()
               ? changed->second.has(serial)
               : SequenceSet(read(record).value_or(Entry()).serials).has(serial);
}

void DeduplicationIndex::add_serial(const std::string& record, std::uint64_t serial) {
    auto changed = changed_serials_.find(record);
    if (changed == changed_serials_.end()) {
        const std::string before = read(record).value_or(Entry()).serials;
        if (before.empty()) {
            keep_for_lifetime(record);
        }
        changed = changed_serials_.try_emplace(record, before).first;
        database_.before_commit(weak_guard_.guard([this] { write_serials(); }));
    }
    changed->second.add(serial);
}

void DeduplicationIndex::write_serials() {
    for (const auto& [record, serials] : std::exchange(changed_serials_, {})) {
        write(record, {.sent = database_.context().clock(), .serials = serials.encode()});
    }
}

// A damaged record still shows that the key was used.
std::optional<DeduplicationIndex::Entry> DeduplicationIndex::read(const std::string& record) {
    const auto stored = database_.get(record);
    if (!stored) {
        return std::nullopt;
    }
    Decoder in(stored->value.view());
    Entry entry{.sent = in.time(), .use = {.travelling = in.number()}, .failure = std::string(in.text())};
    entry.serials = in.more() ? in.text() : "";
    if (in.more()) {
        entry.use.body = in.fixed();
        entry.use.may_be_unrouted = in.flag();
        entry.use.dead_address = in.text();
        entry.keyless = in.flag();
    }
    if (!stored->intact || !in.finished()) {
        return Entry{.failure = "outcome unknown: the record of its key is damaged"};
    }
    const bool over = entry.sent + lifetime_ <= database_.context().clock() && entry.use.travelling == 0;
    return over ? std::nullopt : std::optional(std::move(entry));
}

void DeduplicationIndex::write(const std::string& record, const Entry& entry) {
    const Use& use = entry.use;
    Encoder out;
    out.time(entry.sent).number(use.travelling).text(entry.failure).text(entry.serials);
    if (use.body != 0 || use.may_be_unrouted || entry.keyless) {
        out.fixed(use.body).flag(use.may_be_unrouted).text(use.dead_address).flag(entry.keyless);
    }
    database_.put(record, out.take());
}

std::optional<std::uint64_t> DeduplicationIndex::body_sent(const std::string& record) {
    const auto entry = read(record);
    return entry ? std::optional(entry->use.body) : std::nullopt;
}

void DeduplicationIndex::add(std::string& record, Use use) {
    Context& context = database_.context();
    const bool keyless = record.empty();
    if (keyless) {
        record = record_for("", "/copies", Encoder().fixed(context.run).number(++keyless_count_).take());
    } else {
        keep_for_lifetime(record);
    }
    write(record, {context.clock(), std::move(use), keyless});
}

void DeduplicationIndex::keep_for_lifetime(const std::string& record) {
    database_.put(age_key(database_.context().clock(), record), {});
    sweeping_.within(lifetime_ + 1s);
}

void DeduplicationIndex::add_copies(const std::string& record, std::uint64_t travelling) {
    if (auto entry = record.empty() ? std::nullopt : read(record)) {
        entry->use.travelling += travelling;
        write(record, *entry);
    }
}

void DeduplicationIndex::conclude(const std::string& record, const Result<>& outcome) {
    auto entry = record.empty() ? std::nullopt : read(record);
    if (!entry) {
        return;
    }
    entry->use.may_be_unrouted = false;
    if (!outcome && entry->failure.empty()) {
        entry->failure = stored_failure(outcome.error());
    }
    count_concluded(record, std::move(*entry));
}

std::optional<std::string> DeduplicationIndex::conclude_unrouted(const std::string& record,
                                                                 const Error& why) {
    auto entry = record.empty() ? std::nullopt : read(record);
    if (entry && entry->use.may_be_unrouted && entry->use.travelling <= 1) {
        entry->use.travelling = 0;
        entry->failure = stored_failure(why);
        entry->keyless || entry->use.dead_address.empty() ? database_.erase(record) : write(record, *entry);
        tell(record, fail(why));
        return std::move(entry->use.dead_address);
    }
    if (entry) {
        count_concluded(record, std::move(*entry));
    }
    return std::nullopt;
}

// A record with copies on their way must stay. It counts as over once they have concluded.
void DeduplicationIndex::release(const std::string& record, WallTime accepted) {
    if (auto entry = record.empty() ? std::nullopt : read(record); entry && entry->sent <= accepted) {
        entry->sent = WallTime();
        write(record, *entry);
    }
}

void DeduplicationIndex::count_concluded(const std::string& record, Entry entry) {
    entry.use.travelling = minus(entry.use.travelling, 1);
    entry.keyless&& entry.use.travelling == 0 ? database_.erase(record) : write(record, entry);
    tell_if_concluded(record, entry);
}

void DeduplicationIndex::await(const std::string& record, OnArrived on_arrived) {
    constexpr std::size_t max_waiting = 16;
    // A waiter that has given up cannot be detected, so the oldest waiter is dropped.
    if (waiting_.count(record) >= max_waiting) {
        waiting_.erase(waiting_.lower_bound(record));
    }
    waiting_.emplace(record, std::move(on_arrived));
    tell_if_concluded(record, read(record).value_or(Entry()));
}

void DeduplicationIndex::tell_if_concluded(const std::string& record, const Entry& entry) {
    if (!entry.failure.empty()) {
        tell(record, fail(Code::failed, failure_in(entry.failure)));
    } else if (entry.use.travelling == 0) {
        tell(record, {});
    }
}

void DeduplicationIndex::tell(const std::string& record, const Result<>& outcome) {
    while (auto waiter = waiting_.extract(record)) {
        database_.after_commit([on_arrived = std::move(waiter.mapped()), outcome] { on_arrived(outcome); });
    }
}

void DeduplicationIndex::sweep() {
    write_serials();
    const WallTime now = database_.context().clock();
    std::string from = store::key(store::Table::key_age).take();
    const std::string to = store::prefix_end(from);
    for (RemovalBudget budget; budget.left(); budget.spend(0)) {
        const auto aged = database_.seek(from, to);
        if (!aged) {
            return;
        }
        Decoder parts = store::key_parts(aged->key);
        if (const WallTime ends = WallTime(Duration(parts.fixed())) + lifetime_; ends > now) {
            sweeping_.after(ends - now + 1s);  // batches one second of expiries in a commit
            return;
        }
        from = aged->key + '\0';
        database_.erase(aged->key);
        const std::string record(parts.rest());
        const auto entry = read(record);
        if (entry && entry->use.travelling > 0) {
            database_.put(age_key(now, record), {});  // keep the record while its message is in transit
        } else if (!entry || entry->sent + lifetime_ <= now) {
            database_.erase(record);
        } else if (!entry->serials.empty()) {
            database_.put(age_key(entry->sent, record), {});
        }
    }
    database_.after_commit(weak_guard_.guard([this] { sweeping_.soon(); }));
}

}  // namespace ferry::queue
