// live and copies:  for each range of the chunk, lowest first:
//                   | number: the gap before it | number: its length |
#include "queue/store/log/live_set.hpp"

#include <algorithm>
#include <utility>

#include "common/base/codec.hpp"

namespace ferry::store {

void LiveSet::add(std::uint64_t number) {
    const std::uint64_t chunk = number / chunk_numbers;
    const auto place = static_cast<std::uint16_t>(number % chunk_numbers);
    const auto last = chunks_.empty() ? chunks_.end() : std::prev(chunks_.end());
    std::vector<Range>& ranges = chunks_.try_emplace(last, chunk)->second;
    const auto range = std::ranges::lower_bound(ranges, place, {}, &Range::end);
    if (range == ranges.end() || range->first > place + 1) {
        ranges.insert(range, {place, static_cast<std::uint16_t>(place + 1)});
    } else if (range->first > place) {
        range->first = place;
    } else if (++range->end; range + 1 != ranges.end() && (range + 1)->first == range->end) {
        range->end = (range + 1)->end;
        ranges.erase(range + 1);
    }
    ++size_;
    mark_changed(chunk);
}

bool LiveSet::remove(std::uint64_t number) {
    const auto chunk = chunks_.find(number / chunk_numbers);
    if (chunk == chunks_.end()) {
        return false;
    }
    const auto place = static_cast<std::uint16_t>(number % chunk_numbers);
    const auto next = static_cast<std::uint16_t>(place + 1);
    std::vector<Range>& ranges = chunk->second;
    const auto range = std::ranges::upper_bound(ranges, place, {}, &Range::end);
    if (range == ranges.end() || range->first > place) {
        return false;
    }
    if (range->first == place && range->end == next) {
        ranges.erase(range);
    } else if (range->first == place) {
        range->first = next;
    } else if (const Range rest{next, std::exchange(range->end, place)}; rest.first < rest.end) {
        ranges.insert(range + 1, rest);
    }
    --size_;
    mark_changed(chunk->first);
    if (ranges.empty()) {
        chunks_.erase(chunk);
    }
    return true;
}

std::uint64_t LiveSet::first_or_unlimited(std::uint64_t from) const {
    for (auto chunk = chunks_.lower_bound(from / chunk_numbers); chunk != chunks_.end(); ++chunk) {
        const std::uint64_t base = chunk->first * chunk_numbers;
        const auto place = static_cast<std::uint16_t>(minus(from, base));
        const auto range = std::ranges::upper_bound(chunk->second, place, {}, &Range::end);
        if (range != chunk->second.end()) {
            return base + std::max(place, range->first);
        }
    }
    return unlimited;
}

std::uint64_t LiveSet::end() const {
    return chunks_.empty() ? 0
                           : chunks_.rbegin()->first * chunk_numbers + chunks_.rbegin()->second.back().end;
}

std::uint64_t LiveSet::count_from(std::uint64_t from) const {
    std::uint64_t count = 0;
    for (auto chunk = chunks_.lower_bound(from / chunk_numbers); chunk != chunks_.end(); ++chunk) {
        const std::uint64_t place = minus(from, chunk->first * chunk_numbers);
        for (const Range range : chunk->second) {
            count += minus(range.end, std::max<std::uint64_t>(range.first, place));
        }
    }
    return count;
}

bool LiveSet::load(std::uint64_t chunk, std::string_view encoded) {
    std::vector<Range> ranges;
    std::uint64_t count = 0;
    Decoder in(encoded);
    for (std::uint64_t end = 0; in.more();) {
        const std::uint64_t first = end + in.number(chunk_numbers - end);
        end = first + in.number(chunk_numbers - first);
        in.require(end > first);
        ranges.push_back({static_cast<std::uint16_t>(first), static_cast<std::uint16_t>(end)});
        count += end - first;
    }
    const bool sound = in.ok() && count > 0 && chunk <= Decoder::largest_number / chunk_numbers &&
                       chunks_.emplace(chunk, std::move(ranges)).second;
    size_ += sound ? count : 0;
    return sound;
}

std::string LiveSet::encode(std::uint64_t chunk) const {
    Encoder out;
    if (const auto found = chunks_.find(chunk); found != chunks_.end()) {
        std::uint64_t end = 0;
        for (const Range range : found->second) {
            out.number(range.first - end).number(range.end - range.first);
            end = range.end;
        }
    }
    return out.take();
}

void LiveSet::mark_changed(std::uint64_t chunk) {
    if (const auto place = std::ranges::lower_bound(changed_, chunk);
        place == changed_.end() || *place != chunk) {
        changed_.insert(place, chunk);
    }
}

std::vector<std::uint64_t> LiveSet::take_changed() {
    return std::exchange(changed_, {});
}

}  // namespace ferry::store
