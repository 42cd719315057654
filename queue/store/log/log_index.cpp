// extent:        | number: first | fixed: segment | number: offset | number: bytes | number: messages |
// extent place:  | number: partition | number: last |
// segment:       | number: live messages | number: live bytes | flag: it holds removed messages |
#include "queue/store/log/log_index.hpp"

namespace ferry::store {
namespace {

constexpr Duration time_to_unlink = 1s;

constexpr std::uint64_t max_extent_bytes = 16 * mebibyte;

std::string extent_key(PartitionId partition, std::uint64_t last) {
    return key(Table::extent).fixed(static_cast<std::uint64_t>(partition)).fixed(last).take();
}

std::string place_key(LogPosition position) {
    return key(Table::extent_place)
        .fixed(static_cast<std::uint64_t>(position.segment))
        .fixed(position.offset)
        .take();
}

std::uint64_t bytes_of_each(const Extent& extent) {
    return extent.bytes / extent.messages;
}

}  // namespace

std::optional<Extent> Extent::decode(std::string_view key, std::string_view value) {
    Decoder parts(key.substr(1));
    Decoder in(value);
    const Extent extent{static_cast<PartitionId>(parts.fixed()),
                        in.number(),
                        parts.fixed(),
                        {static_cast<SegmentId>(in.fixed()), in.number()},
                        in.number(max_extent_bytes),
                        in.number()};
    return parts.finished() && in.finished() && extent.messages > 0 ? std::optional(extent) : std::nullopt;
}

Result<> LogIndex::load(std::uint64_t live_messages) {
    const Instant now = database_.context().now.instant;
    std::uint64_t counted = 0;
    bool intact = true;
    database_.scan(key(Table::segment).take(), [&](const Entry& record) {
        Decoder in(record.value.view());
        const SegmentUsage usage{in.number(), in.number(), in.flag() ? std::optional(now) : std::nullopt,
                                 now};
        intact = intact && record.intact && in.finished();
        counted += usage.live_messages;
        segments_.emplace(static_cast<SegmentId>(key_parts(record.key).fixed()), usage);
    });
    if (!intact || counted != live_messages) {
        return fail(needs_salvage("the count of stored messages is damaged"));
    }
    for (const auto& [segment, usage] : segments_) {
        if (!database_.segment_bytes(segment)) {
            return fail(
                needs_salvage(fmt::format("segment {:016x} with {} messages is missing from the data folder",
                                          static_cast<std::uint64_t>(segment), usage.live_messages)));
        }
    }
    return {};
}

void LogIndex::report_damage() {
    database_.set_failure(needs_salvage("the index of stored messages is damaged"));
}

std::optional<Extent> LogIndex::checked(const Entry& record) {
    auto extent = record.intact ? Extent::decode(record.key, record.value.view()) : std::nullopt;
    if (!extent || !segments_.contains(extent->start.segment)) {
        report_damage();
        return std::nullopt;
    }
    return extent;
}

std::optional<Extent> LogIndex::find(PartitionId partition, std::uint64_t number) {
    const auto record = database_.seek(extent_key(partition, number), extent_key(partition, unlimited));
    return record ? checked(*record) : std::nullopt;
}

std::optional<Extent> LogIndex::find(LogPosition from) {
    const auto place = database_.seek(place_key(from), place_key({from.segment, unlimited}));
    if (!place) {
        return std::nullopt;
    }
    Decoder in(place->value.view());
    const auto partition = static_cast<PartitionId>(in.number());
    auto extent = place->intact ? find(partition, in.number()) : std::nullopt;
    if (!extent || place_key(extent->start) != place->key) {
        report_damage();
        return std::nullopt;
    }
    return extent;
}

void LogIndex::add(const Extent& extent) {
    Encoder out;
    out.number(extent.first)
        .fixed(static_cast<std::uint64_t>(extent.start.segment))
        .number(extent.start.offset);
    database_.put(extent_key(extent.partition, extent.last),
                  out.number(extent.bytes).number(extent.messages).take());
    database_.put(place_key(extent.start), Encoder().choice(extent.partition).number(extent.last).take());
    SegmentUsage& usage = segments_[extent.start.segment];
    usage.live_messages += extent.messages;
    usage.live_bytes += extent.messages * bytes_of_each(extent);
    changed_.insert(extent.start.segment);
}

void LogIndex::count_out(const Extent& extent, std::uint64_t messages) {
    SegmentUsage& usage = segments_.at(extent.start.segment);
    if (messages > usage.live_messages) {
        report_damage();
    }
    usage.live_messages = minus(usage.live_messages, messages);
    usage.live_bytes = minus(usage.live_bytes, messages * bytes_of_each(extent));
    changed_.insert(extent.start.segment);
}

void LogIndex::erase(const Extent& extent) {
    database_.erase(extent_key(extent.partition, extent.last));
    database_.erase(place_key(extent.start));
}

std::vector<Extent> LogIndex::remove(PartitionId partition, std::vector<NumberRange> ranges,
                                     const LiveSets& live) {
    std::ranges::sort(ranges, {}, &NumberRange::first);
    std::vector<Extent> erased;
    std::optional<Extent> extent;
    for (auto [first, end] : ranges) {
        for (; first < end; first = extent->last + 1) {
            const bool is_next = !extent || first > extent->last;
            extent = is_next ? find(partition, first) : extent;
            if (!extent || extent->first > first) {
                report_damage();
                return erased;
            }
            count_out(*extent, std::min(end, extent->last + 1) - first);
            SegmentUsage& usage = segments_.at(extent->start.segment);
            usage.last_removal = database_.context().now.instant;
            usage.first_removal = usage.first_removal.value_or(usage.last_removal);
            if (is_next && live.first(extent->first).value_or(unlimited) > extent->last) {
                erase(erased.emplace_back(*extent));
            }
        }
    }
    return erased;
}

void LogIndex::replace(const Extent& extent, std::uint64_t live_messages) {
    count_out(extent, live_messages);
    erase(extent);
}

void LogIndex::save() {
    for (const SegmentId segment : std::exchange(changed_, {})) {
        SegmentUsage& usage = segments_.at(segment);
        usage.file_bytes = database_.segment_bytes(segment).value_or(usage.file_bytes);
        std::string name = segment_key(segment);
        if (usage.live_messages > 0) {
            Encoder out;
            out.number(usage.live_messages).number(usage.live_bytes).flag(usage.first_removal.has_value());
            database_.put(std::move(name), out.take());
            continue;
        }
        database_.erase(std::move(name));
        if (segment != database_.active_segment()) {
            note_dropped(usage);
            segments_.erase(segment);
        }
    }
}

void LogIndex::prune() {
    std::erase_if(segments_, [this](const auto& segment) {
        const bool dead = segment.second.live_messages == 0 && segment.first != database_.active_segment();
        if (dead) {
            note_dropped(segment.second);
        }
        return dead;
    });
}

void LogIndex::note_dropped(const SegmentUsage& usage) {
    const Instant now = database_.context().now.instant;
    std::erase_if(dropped_, [now](const auto& dropped) { return now - dropped.first >= time_to_unlink; });
    dropped_.emplace_back(now, usage.file_bytes);
}

std::uint64_t LogIndex::dropped_bytes() const {
    std::uint64_t sum = 0;
    for (const auto& [at, bytes] : dropped_) {
        sum += database_.context().now.instant - at < time_to_unlink ? bytes : 0;
    }
    return sum;
}

}  // namespace ferry::store
