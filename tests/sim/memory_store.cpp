#include "tests/sim/memory_store.hpp"

#include <algorithm>

#include "queue/partition/partition.hpp"
#include "queue/store/keys.hpp"
#include "queue/store/record_checksum.hpp"

namespace ferry::sim {

using store::BodyId;
using store::OperationId;

Result<Bytes> Disk::File::read(store::BodyPart part, std::uint64_t offset, std::size_t length) {
    const std::string& held = part == store::BodyPart::content ? bytes : sidecar;
    return offset < held.size() ? Bytes(held.substr(offset, length)) : Bytes();
}

Result<> Disk::File::write(store::BodyPart part, std::uint64_t offset, std::span<const Bytes> pieces) {
    std::string& held = part == store::BodyPart::content ? bytes : sidecar;
    std::size_t& synced = part == store::BodyPart::content ? synced_bytes : synced_sidecar_bytes;
    synced = std::min<std::size_t>(synced, offset);
    held.resize(std::max<std::size_t>(held.size(), offset));
    for (const Bytes& piece : pieces) {
        held.replace(offset, piece.size(), piece.view());
        offset += piece.size();
    }
    return {};
}

bool Disk::File::has_synced(BodyId id, std::uint64_t size) const {
    File synced;
    synced.sidecar = sidecar.substr(0, synced_sidecar_bytes);
    const auto extent = store::extent_of(synced, id, size);
    return extent && extent->content_bytes <= synced_bytes;
}

// Of what was not synced, any part may be left, with anything in it.
void Disk::lose_power(Random& random) {
    std::erase_if(files, [&](const auto& file) {
        return file.second.synced_sidecar_bytes == 0 && random.below(2) == 0;
    });
    const auto garble = [&](std::string& bytes, std::size_t synced_bytes) {
        const std::size_t unsynced_bytes = bytes.size() - synced_bytes;
        bytes.resize(synced_bytes + (random.below(2) == 0 ? 0 : random.below(unsynced_bytes + 1)));
        bytes.append(random.below(unsynced_bytes + 1), '?');
    };
    for (auto& [id, file] : files) {
        garble(file.bytes, file.synced_bytes);
        garble(file.sidecar, file.synced_sidecar_bytes);
    }
}

Disk Disk::restored(Random& random) const {
    Disk copy = *this;
    copy.lose_power(random);
    copy.records.erase(store::key(store::Table::secret_keys).take());
    for (auto& [key, stored] : copy.records) {
        if (key.front() == static_cast<char>(store::Table::partition)) {
            auto state =
                queue::Partition::State::decode(store::checked_value(key, stored.view()).value()).value();
            state.delivered_watermark = state.end;
            const std::string value = state.encode();
            stored = Bytes(value + std::string(store::record_trailer(key, value)));
        }
    }
    return copy;
}

void Disk::wipe() {
    ends.clear();
    records.clear();
    files.clear();
    messages.clear();
    segments = Disk().segments;
}

MemoryStore::MemoryStore(Clock& clock, Disk& disk, std::function<void()> wake, OnDurable on_durable)
    : clock_(clock), disk_(disk), wake_(std::move(wake)), on_durable_(std::move(on_durable)) {
    start_segment();
    log_end_ = end_on_disk();
}

store::LogPosition MemoryStore::end_on_disk() const {
    return {disk_.segments.rbegin()->first, disk_.segments.rbegin()->second.size()};
}

Result<Bytes> MemoryStore::read_log(store::LogPosition from, std::size_t length) {
    const auto segment = disk_.segments.find(from.segment);
    const bool there = segment != disk_.segments.end() && from.offset < segment->second.size();
    return there ? Bytes(segment->second.substr(from.offset, length)) : Bytes();
}

std::optional<std::uint64_t> MemoryStore::segment_bytes(store::SegmentId segment) {
    const auto found = disk_.segments.find(segment);
    return found == disk_.segments.end() ? std::nullopt : std::optional(found->second.size());
}

Result<std::optional<store::Record>> MemoryStore::seek(std::string_view from, std::string_view to) {
    ++disk_.seeks;
    const auto found = disk_.records.lower_bound(from);
    if (found == disk_.records.end() || found->first >= to) {
        return std::nullopt;
    }
    return store::Record{found->first, found->second};
}

void MemoryStore::apply(const store::Commit& commit) {
    if (on_durable_) {
        on_durable_(commit, end_on_disk());
    }
    for (const auto& [key, value] : commit.changes) {
        if (value) {
            disk_.records.insert_or_assign(key, *value);
        } else {
            disk_.records.erase(key);
        }
    }
    std::string& active = disk_.segments.rbegin()->second;
    for (const Bytes& part : commit.entries) {
        active += part.view();
    }
    if (commit.ends_segment || active.size() >= disk_.segment_bytes) {
        start_segment();
    }
    remove_unused_segments();
}

void MemoryStore::start_segment() {
    disk_.segments.emplace(
        static_cast<store::SegmentId>(static_cast<std::uint64_t>(end_on_disk().segment) + 1), " ");
    remove_unused_segments();
}

void MemoryStore::remove_unused_segments() {
    std::erase_if(disk_.segments, [this, newest = end_on_disk().segment](const auto& segment) {
        return segment.first != newest &&
               !disk_.records.contains(
                   store::key(store::Table::segment).fixed(static_cast<std::uint64_t>(segment.first)).take());
    });
}

void MemoryStore::commit(OperationId id, std::shared_ptr<const store::Commit> commit) {
    committing_ = id;
    const auto later = [this](Duration delay, auto action) {
        clock_.after(delay, weak_guard_.guard(std::move(action)));
    };
    const Duration durable = latency();
    if (disk_.fails_commits) {
        later(durable, [this, id] { complete(id, fail(Code::failed, "the disk has failed")); });
        return;
    }
    Duration done = durable + latency() / 4;
    if (disk_.bug == PlantedBug::cursor_apart) {
        store::Commit rest = *commit;
        store::Commit cursors;
        for (const auto& [key, value] : commit->changes) {
            if (key.front() == static_cast<char>(store::Table::cursor)) {
                cursors.changes.insert(rest.changes.extract(key));
            }
        }
        commit = std::make_shared<const store::Commit>(std::move(rest));
        done += disk_.slowest;
        later(done, [this, cursors] { apply(cursors); });
    }
    later(durable, [this, commit] { apply(*commit); });
    later(disk_.bug == PlantedBug::answer_before_commit ? durable / 2 : done,
          [this, id] { complete(id, {}); });
}

void MemoryStore::in_turn(BodyId body, std::function<void()> action) {
    Instant& busy_until = busy_until_[body];
    busy_until = std::max(busy_until, clock_.now() + latency());
    clock_.at(busy_until, weak_guard_.guard(std::move(action)));
}

void MemoryStore::write_body(OperationId id, BodyId body, std::uint64_t offset, std::vector<Bytes> parts) {
    in_turn(body, [this, id, body, offset, parts = std::move(parts)] {
        if (disk_.fails_files || (offset > 0 && !disk_.files.contains(body))) {
            complete(id, fail(Code::full, "no space left on the disk"));
            return;
        }
        complete(id,
                 store::write_blocks(disk_.files[body], body, offset, parts).map([](std::uint64_t checksum) {
                     return Bytes(Encoder().fixed(checksum).take());
                 }));
    });
}

void MemoryStore::sync_body(OperationId id, BodyId body) {
    in_turn(body, [this, id, body] {
        const auto file = disk_.files.find(body);
        if (disk_.fails_files || file == disk_.files.end()) {
            complete(id, fail(Code::failed, "cannot sync"));
            return;
        }
        file->second.synced_bytes = file->second.bytes.size();
        file->second.synced_sidecar_bytes = file->second.sidecar.size();
        complete(id, {});
    });
}

void MemoryStore::read_body(OperationId id, BodyId body, std::uint64_t offset, std::size_t length) {
    in_turn(body, [this, id, body, offset, length] {
        if (disk_.fails_files) {
            complete(id, fail(Code::failed, "too many open files"));
            return;
        }
        if (const auto error = disk_.read_errors.find(body); error != disk_.read_errors.end()) {
            complete(id, fail(error->second, "cannot read"));
            return;
        }
        const auto file = disk_.files.find(body);
        complete(id, file == disk_.files.end()
                         ? Bytes()
                         : store::read_blocks(file->second, body, offset, length)->bytes);
    });
}

void MemoryStore::remove_body(BodyId body) {
    in_turn(body, [this, body] { disk_.files.erase(body); });
}

Result<std::vector<BodyId>> MemoryStore::list_bodies() {
    std::vector<BodyId> bodies;
    bodies.reserve(disk_.files.size());
    for (const auto& [id, file] : disk_.files) {
        bodies.push_back(id);
    }
    return bodies;
}

void MemoryStore::complete(OperationId id, Result<Bytes> result) {
    completions_.push_back({id, std::move(result)});
    wake_();
}

std::optional<store::Completion> MemoryStore::poll_completion() {
    if (completions_.empty()) {
        return std::nullopt;
    }
    store::Completion completion = std::move(completions_.front());
    completions_.pop_front();
    log_end_ = completion.id == committing_ ? end_on_disk() : log_end_;
    return completion;
}

}  // namespace ferry::sim
