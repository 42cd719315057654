// format:              | number: version | text: node name |
// body:                | number: references |
// quarantine:          the damaged record's bytes
#include "queue/store/database.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"
#include "queue/store/record_checksum.hpp"

namespace ferry::store {
namespace {

// A group that is smaller than the last waits this long. Otherwise a steady stream would be synced as often
// as the disk allows, and a virtual disk stalls at its limit on operations.
constexpr Duration filling_commit_interval = 1ms;
constexpr Duration relaxed_commit_interval = 2ms;
constexpr std::uint64_t busy_commit_messages = 64;
constexpr Duration busy_commit_interval = 4ms;
// Well below a link's credit, so that a sender fills the next group while this one is synced.
constexpr std::uint64_t full_commit_messages = 400;

std::string body_key(BodyId body, Holding holding = Holding::waiting) {
    return key(holding == Holding::copy ? Table::copy_body : Table::body)
        .fixed(static_cast<std::uint64_t>(body))
        .take();
}

Entry verified(std::string key, const Bytes& stored) {
    const auto value = checked_value(key, stored.view());
    return {std::move(key), value ? stored.slice(0, value->size()) : stored, value.has_value()};
}

}  // namespace

Error needs_salvage(std::string_view what) {
    return {Code::damaged, fmt::format("{}; run `ferry salvage`, which recovers every sound message", what)};
}

std::string prefix_end(std::string prefix) {
    while (static_cast<unsigned char>(prefix.back()) == 0xFF) {
        prefix.pop_back();
    }
    prefix.back() = static_cast<char>(prefix.back() + 1);
    return prefix;
}

struct Database::Pin {
    Pin(Database& owner, BodyId file) : database(owner), body(file) {}
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin() {
        if (unwanted) {
            database.store_.remove_body(body);
        }
        database.pins_.erase(body);
    }

    Database& database;
    BodyId body;
    bool unwanted = false;
};

Result<> Database::open() {
    const auto bodies = store_.list_bodies();
    if (!bodies) {
        return fail(bodies.error());
    }
    const Result<> format = check_format(!bodies->empty());
    for (const BodyId body : *bodies) {
        if (format && !is_referenced(body) && !failure_) {
            store_.remove_body(body);
        }
    }
    return failure_ ? fail(*failure_) : format;
}

Result<> Database::check_format(bool has_bodies) {
    const auto entry = get(key(Table::format).take());
    if (!entry) {
        if (has_bodies || seek("\x01", "\xff")) {
            return fail(Code::damaged,
                        "the data folder holds message files or records but not their index; restore the "
                        "whole folder, or move it aside to start empty");
        }
        put(key(Table::format).take(), Encoder().number(format_version).text(context_.node).take());
        before_format_.emplace();
        after_commit([this] {
            const auto operations = std::exchange(before_format_, std::nullopt);
            for (const auto& operation : *operations) {
                operation();
            }
        });
        return {};
    }
    if (!entry->intact) {
        return fail(needs_salvage("the data folder's format record is damaged"));
    }
    Decoder decoder(entry->value.view());
    if (const std::uint64_t version = decoder.number(); version != format_version) {
        return fail(Code::failed,
                    "the data folder has format {}, and this ferry reads format {}; run a newer ferry",
                    version, format_version);
    }
    if (const std::string_view owner = decoder.text(); owner != context_.node) {
        return fail(Code::invalid,
                    "the data folder belongs to node {}, not to {}; give each node its own `data`",
                    quote(owner), quote(context_.node));
    }
    return {};
}

void Database::put(std::string key, std::string value) {
    value += record_trailer(key, value);
    gathered_bytes_ += value.size();
    unwritten_bytes_ += value.size();
    open_group_.insert_or_assign(std::move(key), Bytes(std::move(value)));
}

void Database::erase(std::string key) {
    open_group_.insert_or_assign(std::move(key), std::nullopt);
}

std::optional<Entry> Database::get(const std::string& key) {
    return seek(key, key + '\0');
}

std::optional<Record> Database::seek_committed(std::string_view from, std::string_view to) {
    auto record = store_.seek(from, to);
    if (!record) {
        failure_ = record.error();
        return std::nullopt;
    }
    return std::move(*record);
}

std::optional<Entry> Database::seek(std::string_view from, std::string_view to) {
    std::string resume;
    while (true) {
        const Changes::value_type* change = nullptr;
        // The open group is checked last, so it overrides the committing group on an equal key.
        for (const Changes* group :
             std::array<const Changes*, 2>{committing_ ? &committing_->changes : nullptr, &open_group_}) {
            if (group == nullptr) {
                continue;
            }
            const auto found = group->lower_bound(from);
            if (found != group->end() && found->first < to &&
                (change == nullptr || found->first <= change->first)) {
                change = &*found;
            }
        }
        if (change == nullptr || change->first != from) {
            if (auto record = seek_committed(from, change == nullptr ? to : change->first)) {
                return verified(std::move(record->key), record->value);
            }
        }
        if (change == nullptr) {
            return std::nullopt;
        }
        if (change->second) {
            return verified(change->first, *change->second);
        }
        resume = change->first + '\0';
        from = resume;
    }
}

void Database::scan(const std::string& prefix, const std::function<void(const Entry&)>& visit) {
    const std::string end = prefix_end(prefix);
    for (auto entry = seek(prefix, end); entry; entry = seek(entry->key + '\0', end)) {
        visit(*entry);
    }
}

void Database::quarantine(const Entry& entry, std::string_view what) {
    put(key(Table::quarantine).raw(entry.key).take(), entry.value.copy());
    erase(entry.key);
    context_.raise({"store.damaged", Level::error,
                    fmt::format("{} is damaged and has been quarantined; check the disk", what)});
}

void Database::open_group() {
    if (!has_open_group()) {
        put(key(Table::format).take(), Encoder().number(format_version).text(context_.node).take());
    }
}

void Database::after_commit(std::function<void()> done, Urgency urgency) {
    expedite(urgency);
    waiters_.emplace_back(pending_commit(), std::move(done));
}

void Database::expedite(Urgency urgency) {
    if (has_open_group()) {
        urgency_ = std::max(urgency_, urgency);
    }
}

LogPosition Database::log_end() const {
    FERRY_ASSERT(!committing_);
    const LogPosition end = store_.log_end();
    return {end.segment, end.offset + open_entry_bytes_};
}

void Database::append_to_log(Bytes part) {
    open_entry_bytes_ += part.size();
    open_entries_.push_back(std::move(part));
}

void Database::expect_in_log(std::uint64_t bytes) {
    ++open_messages_;
    gathered_bytes_ += bytes;
    unwritten_bytes_ += bytes;
}

void Database::end_segment() {
    open_group();
    ends_segment_ = true;
}

Bytes Database::read_log(LogPosition from, std::size_t length) {
    Result<Bytes> bytes = store_.read_log(from, length);
    if (!bytes) {
        set_failure(bytes.error());
    }
    return std::move(bytes).value_or(Bytes());
}

void Database::set_failure(Error error) {
    if (!failure_) {
        failure_ = std::move(error);
    }
}

// A damaged reference count is left unchanged, so the file is never removed.
bool Database::add_reference(BodyId body, Holding holding) {
    unreferenced_.erase(body);  // one copy of a message may be dropped before the next is put
    std::string name = body_key(body, holding);
    const auto entry = get(name);
    if (!entry || entry->intact) {
        put(std::move(name), Encoder().number(entry ? Decoder(entry->value.view()).number() + 1 : 1).take());
    }
    return entry.has_value();
}

bool Database::release(BodyId body, Holding holding) {
    const auto entry = get(body_key(body, holding));
    if (!entry || !entry->intact) {
        return false;
    }
    if (const std::uint64_t references = Decoder(entry->value.view()).number(); references > 1) {
        put(entry->key, Encoder().number(references - 1).take());
        return true;
    }
    erase(entry->key);
    if (is_referenced(body)) {
        return false;
    }
    unreferenced_[body] = pending_commit();
    after_commit([this, body] {
        const auto since = unreferenced_.find(body);
        if (since == unreferenced_.end() || since->second > synced_) {
            return;
        }
        unreferenced_.erase(since);
        if (const auto pinned = pins_.find(body); pinned != pins_.end()) {
            pinned->second.lock()->unwanted = true;
        } else {
            store_.remove_body(body);
        }
    });
    return false;
}

bool Database::is_referenced(BodyId body) {
    return get(body_key(body)) || get(body_key(body, Holding::copy));
}

bool Database::has_one_user(BodyId body) {
    const auto entry = get(body_key(body));
    return entry && entry->intact && Decoder(entry->value.view()).number() == 1 && !pins_.contains(body) &&
           !get(body_key(body, Holding::copy));
}

std::shared_ptr<void> Database::pin(BodyId body) {
    std::shared_ptr<Pin> pinned = pins_[body].lock();
    if (!pinned) {
        pins_[body] = pinned = std::make_shared<Pin>(*this, body);
    }
    return pinned;
}

OperationId Database::track(Done done) {
    const auto id = static_cast<OperationId>(++operations_started_);
    operations_.emplace(id, std::move(done));
    return id;
}

// Body files without a format record would mean that the records were lost. So a new store delays file
// operations until its format record is synced.
void Database::once_formatted(std::function<void()> operation) {
    if (before_format_) {
        before_format_->push_back(std::move(operation));
    } else {
        operation();
    }
}

void Database::remove_unreferenced(BodyId body) {
    once_formatted([this, body] { store_.remove_body(body); });
}

void Database::write_body(BodyId body, std::uint64_t offset, std::vector<Bytes> parts, Done done) {
    std::uint64_t bytes = 0;
    for (const Bytes& part : parts) {
        bytes += part.size();
    }
    unwritten_bytes_ += bytes;
    const OperationId id = track([this, bytes, done = std::move(done)](Result<Bytes> result) {
        unwritten_bytes_ -= bytes;
        forget_free_bytes();
        done(std::move(result));
    });
    once_formatted([this, id, body, offset, parts = std::move(parts)]() mutable {
        store_.write_body(id, body, offset, std::move(parts));
    });
}

void Database::sync_body(BodyId body, Done done) {
    once_formatted([this, id = track(std::move(done)), body] { store_.sync_body(id, body); });
}

void Database::read_body(BodyId body, std::uint64_t offset, std::size_t length, Done done) {
    store_.read_body(track(std::move(done)), body, offset, length);
}

bool Database::run_completions() {
    bool ran = false;
    while (!failure_) {
        if (!waiters_.empty() && waiters_.front().first <= synced_) {
            const auto done = std::move(waiters_.front().second);
            waiters_.pop_front();
            done();
        } else if (auto completion = store_.poll_completion()) {
            const auto operation = operations_.extract(completion->id);
            FERRY_ASSERT(!operation.empty());
            operation.mapped()(std::move(completion->result));
        } else {
            break;
        }
        ran = true;
    }
    return ran;
}

void Database::hold_commit() {
    open_group();
    held_ = true;
    held_commit_ = pending_commit();
}

void Database::flush() {
    if (!commit_due()) {
        return;
    }
    writing_ = true;
    while (!writers_.empty()) {
        for (const auto& write : std::exchange(writers_, {})) {
            write();
        }
    }
    writing_ = false;
    if (failure_) {
        return;
    }
    committing_ = std::make_shared<const Commit>(Commit{std::exchange(open_group_, {}),
                                                        std::exchange(open_entries_, {}),
                                                        std::exchange(ends_segment_, false)});
    open_entry_bytes_ = 0;
    last_messages_ = std::exchange(open_messages_, 0);
    urgency_ = Urgency::relaxed;
    ++started_;
    commit_started_at_ = context_.now.instant;
    const OperationId id = track([this, bytes = std::exchange(gathered_bytes_, 0)](Result<Bytes> result) {
        if (!result) {
            failure_ = result.error();
            return;
        }
        unwritten_bytes_ -= bytes;
        forget_free_bytes();
        committing_.reset();
        synced_ = started_;
    });
    store_.commit(id, committing_);
}

std::optional<Instant> Database::commit_due() const {
    if (committing_ || held_ || !has_open_group() || failure_) {
        return std::nullopt;
    }
    const bool is_full = open_messages_ >= std::min(last_messages_, full_commit_messages);
    if (urgency_ == Urgency::prompt || (urgency_ == Urgency::sender && is_full)) {
        return commit_started_at_;
    }
    if (last_messages_ >= busy_commit_messages) {
        return commit_started_at_ + busy_commit_interval;
    }
    if (urgency_ == Urgency::relaxed) {
        return commit_started_at_ + relaxed_commit_interval;
    }
    return commit_started_at_ + (is_full ? Duration() : filling_commit_interval);
}

bool Database::has_callbacks() const {
    return !failure_ && !waiters_.empty() && waiters_.front().first <= synced_;
}

std::uint64_t Database::free_bytes() {
    if (!free_bytes_at_ || context_.now.instant - *free_bytes_at_ > 50ms) {
        free_bytes_ = store_.free_bytes();
        free_bytes_at_ = context_.now.instant;
    }
    return free_bytes_;
}

}  // namespace ferry::store
