// Autotuning of TCP_NOTSENT_LOWAT: how many unsent bytes the kernel may hold. Nothing can overtake those
// bytes, so the limit is small. But on a fast link, a writer with a small limit cannot prepare its next bytes
// while the last are sent. So the limit rises to a few milliseconds of the recent rate.
// If a fast link suddenly becomes slow, an urgent message waits once behind what the kernel then holds.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "common/base/time.hpp"
#include "common/base/units.hpp"

namespace ferry::io {

class UnsentLimit {
public:
    explicit UnsentLimit(std::uint64_t min_bytes) : min_bytes_(min_bytes), bytes_(min_bytes) {}

    [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

    // Call it before each write. Returns true if the limit has changed.
    [[nodiscard]] bool note_write(std::uint64_t size, Instant now) {
        const std::uint64_t before = bytes_;
        if (const Duration elapsed = now - since_; elapsed >= measuring_time) {
            const std::uint64_t wanted =
                std::exchange(written_bytes_, 0) * covered_time.count() / elapsed.count();
            // Powers of two, so that a steady rate seldom changes it.
            bytes_ = std::max(min_bytes_, std::min(std::bit_floor(wanted), max_bytes));
            since_ = now;
        }
        written_bytes_ += size;
        return bytes_ != before;
    }

private:
    static constexpr Duration measuring_time = 50ms;
    static constexpr Duration covered_time = 4ms;
    static constexpr std::uint64_t max_bytes = mebibyte;

    std::uint64_t min_bytes_;
    std::uint64_t bytes_;
    std::uint64_t written_bytes_ = 0;
    Instant since_;
};

}  // namespace ferry::io
