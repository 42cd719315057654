// sent key:  | time: first sent | number: copies still on their way | text: why one did not arrive |
//            its key is | fixed: checksum of the user | fixed: checksum of the address | the sender's key |
//            a sender's has | text: its serial numbers, see serials.hpp | too, and the time of its latest
// key age:   empty; the key says it all
#include "queue/sent_keys.hpp"

#include "base/checksum.hpp"
#include "queue/lane.hpp"
#include "queue/serials.hpp"

namespace ferry::queue {
namespace {

std::string age_key(WallTime sent, const std::string& record) {
    return store::key(store::Table::key_age).fixed(sent.time_since_epoch().count()).raw(record).take();
}

}  // namespace

SentKeys::SentKeys(store::Journal& journal, Duration lifetime)
    : journal_(journal), lifetime_(lifetime), sweeping_(journal.context(), [this] { sweep(); }) {
    sweeping_.soon();
}

void SentKeys::set_lifetime(Duration lifetime) {
    lifetime_ = lifetime;
    sweeping_.soon();
}

std::string SentKeys::record_for(std::string_view user, std::string_view address, std::string_view key) {
    return store::key(store::Table::sent_key).fixed(checksum(user)).fixed(checksum(address)).raw(key).take();
}

// No address has a "/".
std::string SentKeys::record_for_sender(std::string_view user, std::string_view sender) {
    return record_for(user, "/sender", sender);
}

std::string SentKeys::record_for_serial(std::string_view user, std::string_view sender,
                                        std::uint64_t serial) {
    return record_for(user, "/serial", Encoder().text(sender).number(serial).take());
}

// A damaged record has no numbers, so a message may then be doubled, but none is lost.
bool SentKeys::has_serial(const std::string& record, std::uint64_t serial) {
    return Serials(read(record).value_or(Entry()).serials).has(serial);
}

void SentKeys::add_serial(const std::string& record, std::uint64_t serial) {
    const std::string before = read(record).value_or(Entry()).serials;
    if (before.empty()) {
        add(record, 0);
    }
    Serials serials(before);
    serials.add(serial);
    write(record, {.sent = journal_.context().clock(), .serials = serials.encode()});
}

// A damaged record still shows that the key was used.
std::optional<SentKeys::Entry> SentKeys::read(const std::string& record) {
    const auto stored = journal_.get(record);
    if (!stored) {
        return std::nullopt;
    }
    Decoder in(stored->value.view());
    Entry entry{in.time(), in.number(), std::string(in.text())};
    entry.serials = in.more() ? in.text() : "";
    if (!stored->intact || !in.finished()) {
        return Entry{.failure = "outcome unknown: the record of its key is damaged"};
    }
    const bool over = entry.sent + lifetime_ <= journal_.context().clock() && entry.travelling == 0;
    return over ? std::nullopt : std::optional(std::move(entry));
}

void SentKeys::write(const std::string& record, const Entry& entry) {
    Encoder out;
    out.time(entry.sent).number(entry.travelling).text(entry.failure);
    journal_.put(record, (entry.serials.empty() ? out : out.text(entry.serials)).take());
}

void SentKeys::add(const std::string& record, std::uint64_t travelling) {
    const WallTime now = journal_.context().clock();
    write(record, {now, travelling});
    journal_.put(age_key(now, record), {});
    sweeping_.within(lifetime_ + 1s);
}

void SentKeys::conclude(const std::string& record, const Result<>& outcome) {
    auto entry = record.empty() ? std::nullopt : read(record);
    if (!entry) {
        return;
    }
    entry->travelling = minus(entry->travelling, 1);
    if (!outcome && entry->failure.empty()) {
        entry->failure = outcome.error().message;
    }
    write(record, *entry);
    if (entry->travelling == 0 || !entry->failure.empty()) {
        tell(record, entry->failure);
    }
}

void SentKeys::await(const std::string& record, OnArrived on_arrived) {
    constexpr std::size_t most_waiting = 16;
    // Those who have given up are not known from those who wait, so the oldest makes way.
    if (waiting_.count(record) >= most_waiting) {
        waiting_.erase(waiting_.lower_bound(record));
    }
    waiting_.emplace(record, std::move(on_arrived));
    if (const Entry entry = read(record).value_or(Entry()); entry.travelling == 0 || !entry.failure.empty()) {
        tell(record, entry.failure);
    }
}

void SentKeys::tell(const std::string& record, const std::string& failure) {
    const Result<> outcome = failure.empty() ? Result<>() : fail(Error{Code::failed, failure});
    while (auto waiter = waiting_.extract(record)) {
        journal_.after_commit([on_arrived = std::move(waiter.mapped()), outcome] { on_arrived(outcome); });
    }
}

void SentKeys::sweep() {
    const WallTime now = journal_.context().clock();
    std::string from = store::key(store::Table::key_age).take();
    const std::string to = store::prefix_end(from);
    for (RemovalBudget budget; budget.left(); budget.spend(0)) {
        const auto aged = journal_.seek(from, to);
        if (!aged) {
            return;
        }
        Decoder parts = store::key_parts(aged->key);
        if (const WallTime ends = WallTime(Duration(parts.fixed())) + lifetime_; ends > now) {
            sweeping_.after(ends - now + 1s);  // a second's worth go in one commit
            return;
        }
        from = aged->key + '\0';
        journal_.erase(aged->key);
        const std::string record(parts.rest());
        const auto entry = read(record);
        if (entry && entry->travelling > 0) {
            journal_.put(age_key(now, record), {});  // it lasts as long as its message is on its way
        } else if (!entry || entry->sent + lifetime_ <= now) {
            journal_.erase(record);
        } else if (!entry->serials.empty()) {
            journal_.put(age_key(entry->sent, record), {});
        }
    }
    journal_.after_commit(lifeline_.guard([this] { sweeping_.soon(); }));
}

}  // namespace ferry::queue
