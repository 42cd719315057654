#include "node/amqp/logins.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "io/password.hpp"

namespace ferry::node {
namespace {

// The other workers stay free for name look-ups.
constexpr std::size_t max_running_checks = 2;
constexpr std::size_t max_waiting_per_host = 128;
constexpr std::size_t free_failures = 5;
constexpr Duration pause_after_failure = 1s;
constexpr Duration failures_remembered = 1min;

std::string host_of(const std::string& peer_address) {
    return peer_address.substr(0, peer_address.rfind(':'));
}

}  // namespace

Logins::Logins(io::Loop& loop, const config::NodeConfig& config, Log& log)
    : loop_(loop), config_(config), log_(log) {}

Instant Logins::Host::next_start() const {
    return failures < free_failures ? Instant() : last_failure + pause_after_failure;
}

Result<> Logins::submit(const std::shared_ptr<Login>& login) {
    Host& host = hosts_[host_of(login->peer_address)];
    std::erase_if(host.waiting, [](const auto& waiting) { return waiting.expired(); });
    if (host.waiting.size() >= max_waiting_per_host) {
        return fail(Code::full, "{} logins from that host are waiting already", host.waiting.size());
    }
    host.waiting.push_back(login);
    due_ = Instant();
    return {};
}

void Logins::step(Instant now) {
    if (!due_ || *due_ > now) {
        return;
    }
    std::erase_if(hosts_, [&](const auto& entry) {
        const Host& host = entry.second;
        return host.waiting.empty() && host.running == 0 &&
               (host.failures == 0 || host.last_failure + failures_remembered < now);
    });
    while (due_ && *due_ <= now) {
        start_next(now);
    }
}

// Hosts take turns, so that a flood from one delays the others by a single check.
void Logins::start_next(Instant now) {
    due_.reset();
    if (running_ >= max_running_checks) {
        return;
    }
    auto chosen = hosts_.end();
    for (auto entry = hosts_.begin(); entry != hosts_.end(); ++entry) {
        Host& host = entry->second;
        if (host.last_failure + failures_remembered < now) {
            host.failures = 0;
        }
        if (host.waiting.empty() || (host.running > 0 && host.failures >= free_failures)) {
            continue;
        }
        due_ = std::min(due_.value_or(Instant::max()), host.next_start());
        if (host.next_start() <= now &&
            (chosen == hosts_.end() || host.last_start < chosen->second.last_start)) {
            chosen = entry;
        }
    }
    if (chosen == hosts_.end()) {
        return;
    }
    Host& host = chosen->second;
    const std::shared_ptr<Login> login = host.waiting.front().lock();
    host.waiting.pop_front();
    if (login) {
        host.last_start = now;
        start(chosen->first, login);
    }
}

void Logins::start(const std::string& host_name, const std::shared_ptr<Login>& login) {
    ++running_;
    ++hosts_[host_name].running;
    const std::string& user = login->credentials.user;
    const auto known = config_.users.find(user);
    const auto matched = std::make_shared<bool>(false);
    auto check = [matched, password = std::exchange(login->credentials.password, {}),
                  hash = known == config_.users.end() ? "" : known->second.password_hash] {
        *matched = io::verify_password(password, hash);
    };
    // A failure is counted and logged even if the client has hung up.
    auto conclude = [this, matched, host_name, user, peer = login->peer_address,
                     attempt = std::weak_ptr(login)] {
        Host& host = hosts_[host_name];
        --running_;
        --host.running;
        due_ = Instant();
        Result<config::User> verdict = judge(user, *matched);
        if (!verdict) {
            ++host.failures;
            host.last_failure = io::read_clock().instant;
            log_.warning("refused the login of user {} from {}: {}", quote(user), peer,
                         verdict.error().message);
            verdict = fail(Code::forbidden, "the user or the password is wrong");
        }
        if (const auto waiting = attempt.lock()) {
            waiting->verdict = std::move(verdict);
            waiting->wake();
        }
    };
    loop_.work(std::move(check), lifeline_.guard(std::move(conclude)));
}

Result<config::User> Logins::judge(const std::string& user, bool password_matches) const {
    if (config_.users.empty()) {
        return fail(Code::forbidden, "the node file has no `users`, so nobody can log in");
    }
    const auto known = config_.users.find(user);
    if (known == config_.users.end()) {
        return fail(Code::forbidden, "no such user is listed under `users`");
    }
    if (!password_matches) {
        return fail(Code::forbidden, "wrong password");
    }
    return known->second;
}

}  // namespace ferry::node
