#include "node/amqp/logins.hpp"

#include <algorithm>
#include <utility>

#include "io/password.hpp"
#include "node/host.hpp"

namespace ferry::node {
namespace {

// The other workers stay free for name look-ups.
constexpr std::size_t max_running_checks = 2;
// Other hosts are limited only by the number of connections.
constexpr std::size_t max_waiting_per_slowed_host = 128;
constexpr std::size_t free_failures = 5;
constexpr Duration pause_after_failure = 1s;
constexpr Duration failures_remembered = 1min;

}  // namespace

Logins::Logins(io::Loop& loop, const config::NodeConfig& config, OnRefusal on_refusal)
    : loop_(loop), config_(config), on_refusal_(std::move(on_refusal)) {}

void Logins::Host::forgive(Instant now) {
    if (last_failure + failures_remembered < now) {
        failures = 0;
    }
    if (last_miss + failures_remembered < now) {
        misses = 0;
    }
}

bool Logins::Host::slowed() const {
    return failures >= free_failures;
}

Instant Logins::Host::next_start() const {
    return slowed() ? last_failure + pause_after_failure : Instant();
}

Result<> Logins::submit(const std::shared_ptr<Login>& login) {
    const Instant now = io::read_clock().instant;
    Host& host = hosts_[host_of(login->peer_address)];
    host.forgive(now);
    due_ = Instant();
    if (admit_if_known(host, *login, now)) {
        return {};
    }
    std::erase_if(host.waiting, [](const auto& waiting) { return waiting.expired(); });
    if (host.slowed() && host.waiting.size() >= max_waiting_per_slowed_host) {
        return fail(Code::full, "too many logins from that host are waiting already");
    }
    host.waiting.push_back(login);
    return {};
}

// A miss still gets the slow check, so that its refusal takes as long as an unknown user's.
bool Logins::admit_if_known(Host& host, Login& login, Instant now) {
    const auto user = config_.users.find(login.credentials.user);
    if (host.slowed() || host.misses >= free_failures || login.compared || user == config_.users.end()) {
        return false;
    }
    const auto known = fingerprints_.find(user->second.password_hash);
    if (known == fingerprints_.end()) {
        return false;
    }
    login.compared = true;
    if (io::password_fingerprint(login.credentials.password) != known->second) {
        ++host.misses;
        host.last_miss = now;
        return false;
    }
    login.credentials.password.clear();
    login.verdict = user->second;
    login.wake();
    return true;
}

void Logins::admit_known_waiting(Instant now) {
    for (auto& [name, host] : hosts_) {
        for (const auto& waiting : std::exchange(host.waiting, {})) {
            if (const auto login = waiting.lock(); login && !admit_if_known(host, *login, now)) {
                host.waiting.push_back(login);
            }
        }
    }
}

void Logins::step(Instant now) {
    if (!due_ || *due_ > now) {
        return;
    }
    for (auto& [name, host] : hosts_) {
        host.forgive(now);
    }
    std::erase_if(hosts_, [](const auto& entry) {
        const Host& host = entry.second;
        return host.waiting.empty() && host.running == 0 && host.failures == 0 && host.misses == 0;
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
        const Host& host = entry->second;
        if (host.waiting.empty() || (host.running > 0 && host.slowed())) {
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
    const std::string fingerprint = io::password_fingerprint(login->credentials.password);
    const std::string hash = known == config_.users.end() ? "" : known->second.password_hash;
    auto check = [matched, hash, password = std::exchange(login->credentials.password, {})] {
        *matched = io::verify_password(password, hash);
    };
    // A failure is counted and logged even if the client has hung up.
    auto conclude = [this, matched, hash, fingerprint, host_name, user, peer = login->peer_address,
                     attempt = std::weak_ptr(login)] {
        Host& host = hosts_[host_name];
        --running_;
        --host.running;
        due_ = Instant();
        Result<config::User> verdict = judge(user, hash, *matched);
        if (verdict) {
            fingerprints_[verdict->password_hash] = fingerprint;
            admit_known_waiting(io::read_clock().instant);
        } else {
            ++host.failures;
            host.last_failure = io::read_clock().instant;
            on_refusal_(peer, user, verdict.error().message);
            verdict = fail(Code::forbidden, "the user or the password is wrong");
        }
        if (const auto waiting = attempt.lock()) {
            waiting->verdict = std::move(verdict);
            waiting->wake();
        }
    };
    loop_.work(std::move(check), lifeline_.guard(std::move(conclude)));
}

Result<config::User> Logins::judge(const std::string& user, const std::string& checked_hash,
                                   bool password_matches) const {
    if (config_.users.empty()) {
        return fail(Code::forbidden, "the node file has no `users`, so nobody can log in");
    }
    const auto known = config_.users.find(user);
    if (known == config_.users.end()) {
        return fail(Code::forbidden, "no such user is listed under `users`");
    }
    // The password may have been changed during the check.
    if (!password_matches || known->second.password_hash != checked_hash) {
        return fail(Code::forbidden, "wrong password");
    }
    return known->second;
}

}  // namespace ferry::node
