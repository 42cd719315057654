// Range set: the numbers of the messages that one partition still holds. An acknowledgement shortens or
// splits a range. The set is the authority for what waits: a number in it that the log cannot give is damage,
// never a gap.
//
// The set is wholly in memory. It is stored in chunks of 4,096 numbers, so a commit rewrites little of it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/units.hpp"

namespace ferry::store {

class LiveSet {
public:
    static constexpr std::uint64_t chunk_numbers = 4096;

    // `number` must not be in the set.
    void add(std::uint64_t number);
    // Returns false if the number is not in the set.
    bool remove(std::uint64_t number);

    // The lowest number in the set that is at least `from`.
    [[nodiscard]] std::optional<std::uint64_t> first(std::uint64_t from) const {
        const std::uint64_t number = first_or_unlimited(from);
        return number == unlimited ? std::nullopt : std::optional(number);
    }
    [[nodiscard]] bool contains(std::uint64_t number) const { return first(number) == number; }
    [[nodiscard]] std::uint64_t size() const { return size_; }
    // One above the highest number; 0 for an empty set.
    [[nodiscard]] std::uint64_t end() const;
    [[nodiscard]] std::uint64_t count_from(std::uint64_t from) const;

    // Adds a stored chunk. Returns false if it is malformed, or is in the set already.
    [[nodiscard]] bool load(std::uint64_t chunk, std::string_view encoded);
    // Empty if the chunk holds no number.
    [[nodiscard]] std::string encode(std::uint64_t chunk) const;
    // The chunks that have changed since the last call.
    [[nodiscard]] std::vector<std::uint64_t> take_changed();

private:
    struct Range {
        std::uint16_t first = 0;
        std::uint16_t end = 0;
    };

    // g++ passes a returned optional through memory, which stalls the processor.
    [[nodiscard]] std::uint64_t first_or_unlimited(std::uint64_t from) const;
    void mark_changed(std::uint64_t chunk);

    std::map<std::uint64_t, std::vector<Range>> chunks_;  // none is empty
    std::vector<std::uint64_t> changed_;
    std::uint64_t size_ = 0;
};

// All the messages of one partition that are in the log. No number is in both sets.
struct LiveSets {
    LiveSet waiting;
    LiveSet copies;  // see queue/retention/retention.hpp

    [[nodiscard]] std::optional<std::uint64_t> first(std::uint64_t from) const {
        const auto one = waiting.first(from);
        const auto other = copies.first(from);
        return one && other ? std::min(one, other) : std::max(one, other);
    }
    [[nodiscard]] std::uint64_t size() const { return waiting.size() + copies.size(); }
};

}  // namespace ferry::store
