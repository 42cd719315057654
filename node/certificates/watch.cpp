// Keeps an eye on the certificates of the node, its CA and its neighbours, for as long as the node runs.
#include <algorithm>

#include "base/text.hpp"
#include "node/broker/broker.hpp"
#include "node/certificates/certificates.hpp"
#include "node/links/links.hpp"

namespace ferry::node {
namespace {

constexpr Duration review_interval = 1min;
constexpr Duration reminder_interval = 24h;
// Of a neighbour that has not connected for so long, there is no saying what it holds by now.
constexpr Duration neighbour_memory = std::chrono::days(7);

// A neighbour's revoked certificate is told of where it is turned away. A CA that is not valid yet shows in
// the node's own certificate.
bool is_worth_telling(const Finding& finding) {
    return finding.standing == Standing::expiring || finding.standing == Standing::expired ||
           (finding.holder == Holder::node && finding.standing != Standing::valid);
}

}  // namespace

io::IsRevoked Certificates::judge() {
    return [this](const io::CertificateInfo& certificate) { return turns_away(certificate); };
}

bool Certificates::turns_away(const io::CertificateInfo& certificate) {
    if (!holdings_.revocations.revokes(certificate)) {
        return false;
    }
    remind("refused " + certificate.serial, 1h,
           {"cert.refused",
            Level::warning,
            fmt::format("refused a channel with {}, as its certificate is revoked (serial number {})",
                        printable(certificate.name), certificate.serial),
            {{"peer", printable(certificate.name)}, {"serial", certificate.serial}}});
    return true;
}

void Certificates::meet(const io::CertificateInfo& certificate) {
    const WallTime now = io::read_clock().wall;
    const bool known = neighbours_.contains(certificate.name);
    neighbours_[certificate.name] = {certificate, now};
    if (!known && standing_by_dates(certificate, Holder::neighbour, now) != Standing::valid) {
        reviewed_ = {};
    }
}

void Certificates::hear_of_certificate(const std::string& peer, std::string certificate) {
    const io::Pem pem{peer, std::move(certificate)};
    const Result<io::CertificateInfo> info = io::describe_certificate(pem);
    if (info && info->name == peer && !holdings_.revocations.revokes(*info) &&
        io::check_trust(holdings_.files.ca, pem)) {
        meet(*info);
        links_->recertify(*info);
    }
}

std::vector<Finding> Certificates::own_findings(WallTime now) const {
    if (!in_use()) {
        return {};
    }
    Standing standing = standing_by_dates(shown_.info, Holder::node, now);
    if (holdings_.revocations.revokes(shown_.info)) {
        standing = Standing::revoked;
    } else if (shown_.problem && standing < Standing::expired) {
        standing = Standing::untrusted;
    }
    const io::CertificateInfo& authority = holdings_.authority_of(shown_.info);
    const auto problem = [](const std::string& origin) {
        return fmt::format("the certificate {} cannot be used now", origin);
    };
    return {{shown_.info, Holder::node, standing, shown_.cert.origin,
             shown_.problem.value_or(problem(shown_.cert.origin))},
            {authority, Holder::authority, standing_by_dates(authority, Holder::authority, now),
             holdings_.files.ca.origin, problem(holdings_.files.ca.origin)}};
}

std::vector<Finding> Certificates::findings(WallTime now) const {
    std::vector<Finding> all = own_findings(now);
    for (const auto& [name, neighbour] : neighbours_) {
        const io::CertificateInfo& certificate = neighbour.certificate;
        all.push_back({certificate, Holder::neighbour,
                       holdings_.revocations.revokes(certificate)
                           ? Standing::revoked
                           : standing_by_dates(certificate, Holder::neighbour, now)});
    }
    return all;
}

std::vector<broker::Alarm> Certificates::alarms() const {
    const WallTime now = io::read_clock().wall;
    std::vector<broker::Alarm> all;
    for (const Finding& finding : own_findings(now)) {
        if (is_worth_telling(finding)) {
            all.push_back(finding.alarm(now));
        }
    }
    return all;
}

std::optional<WallTime> Certificates::expires() const {
    return in_use() ? std::optional(shown_.info.expires) : std::nullopt;
}

std::optional<WallTime> Certificates::authority_expires() const {
    return in_use() ? std::optional(holdings_.authority_of(shown_.info).expires) : std::nullopt;
}

// By the wall clock, which certificates go by, so that a clock that is set is heeded at once.
void Certificates::step(Now now) {
    if (std::exchange(lists_changed_, false)) {
        enforce_lists();
    }
    if (in_use() && std::chrono::abs(now.wall - reviewed_) >= review_interval) {
        review(now.wall);
    }
}

void Certificates::review(WallTime now) {
    // Time alone can make a certificate usable or unusable.
    if (shown_.problem || shown_.is_second_choice ||
        std::ranges::any_of(own_findings(now),
                            [](const Finding& one) { return one.standing >= Standing::expired; })) {
        choose_again();
    }
    reviewed_ = now;
    waking_.start(review_interval + 1s);
    if (holdings_.lists_unsaved) {
        save_lists({});
    }
    for (auto& [name, neighbour] : neighbours_) {
        neighbour.seen = links_->has_channel(name) ? now : neighbour.seen;
    }
    std::erase_if(neighbours_, [&](const auto& entry) { return now - entry.second.seen > neighbour_memory; });
    std::erase_if(silent_until_, [&](const auto& entry) {
        return entry.second <= now || entry.second > now + reminder_interval + review_interval;
    });
    for (const Finding& finding : findings(now)) {
        if (is_worth_telling(finding)) {
            remind(fmt::format("{} {}", standing_name(finding.standing), finding.certificate.serial),
                   reminder_interval, finding.event(now));
        }
    }
}

void Certificates::remind(const std::string& about, Duration interval, Event event) {
    if (silent_until_.try_emplace(about, io::read_clock().wall + interval).second) {
        broker_->applications().raise(std::move(event));
    }
}

}  // namespace ferry::node
