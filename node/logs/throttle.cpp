#include "node/logs/throttle.hpp"

#include <algorithm>
#include <utility>

namespace ferry::node {
namespace {

constexpr std::size_t max_audit_sources = 4096;

bool within_rate(Instant paid_until, AuditThrottle::Rate rate, Instant now) {
    return paid_until <= now + (rate.burst - 1) * rate.interval;
}

void pay_at_rate(Instant& paid_until, AuditThrottle::Rate rate, Instant now) {
    paid_until = std::max(paid_until, now) + rate.interval;
}

}  // namespace

bool AuditThrottle::admits(const std::string& source, const AuditEntry& entry, Instant now) {
    Source untracked;
    const bool tracked = sources_.size() < max_audit_sources || sources_.contains(source);
    Source& own = tracked ? sources_[source] : untracked;
    const bool repeated = !within_rate(own.paid_until, each_, now);
    if (!repeated && within_rate(paid_until_, all_, now)) {
        pay_at_rate(own.paid_until, each_, now);
        pay_at_rate(paid_until_, all_, now);
        return true;
    }
    if (!tracked) {
        hold_back_unnamed(entry, 1);
    } else if (!repeated || repeats_ == Repeats::counted) {
        const std::uint64_t count = own.held_back.repeats + 1;
        own.held_back = entry;
        own.held_back.repeats = count;
    }
    return false;
}

std::vector<AuditEntry> AuditThrottle::sum_up(Instant now) {
    std::vector<AuditEntry> sums;
    for (auto& [name, source] : sources_) {
        AuditEntry sum = std::exchange(source.held_back, {});
        if (sum.repeats > 0 && within_rate(paid_until_, all_, now)) {
            pay_at_rate(paid_until_, all_, now);
            sums.push_back(std::move(sum));
        } else if (sum.repeats > 0) {
            hold_back_unnamed(sum, sum.repeats);
        }
    }
    std::erase_if(sources_, [&](const auto& source) { return source.second.paid_until <= now; });
    if (unnamed_.repeats > 0) {
        sums.push_back(std::exchange(unnamed_, {}));
    }
    return sums;
}

void AuditThrottle::hold_back_unnamed(const AuditEntry& entry, std::uint64_t count) {
    unnamed_ = {.who = {.address = "too many to list"},
                .action = entry.action,
                .outcome = entry.outcome,
                .repeats = unnamed_.repeats + count};
}

}  // namespace ferry::node
