// A log for what strangers can cause at will. It passes a bounded number of lines, and counts the rest.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/log.hpp"
#include "base/time.hpp"

namespace ferry::node {

class RefusalLog final : public Log {
public:
    explicit RefusalLog(Log& log) : log_(log) {}

    void write(Level level, std::string_view line) override {
        if (++lines_ <= lines_per_period) {
            log_.write(level, line);
        }
    }

    void step(Instant now) {
        if (now < period_end_) {
            return;
        }
        if (lines_ > lines_per_period) {
            log_.warning("{} more lines about refused applications were left out", lines_ - lines_per_period);
        }
        lines_ = 0;
        period_end_ = now + period;
    }

    [[nodiscard]] std::optional<Instant> next_deadline() const {
        return lines_ > lines_per_period ? std::optional(period_end_) : std::nullopt;
    }

private:
    static constexpr std::uint64_t lines_per_period = 50;
    static constexpr Duration period = 10s;

    Log& log_;
    std::uint64_t lines_ = 0;
    Instant period_end_;
};

}  // namespace ferry::node
