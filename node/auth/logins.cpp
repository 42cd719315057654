#include "node/auth/logins.hpp"

#include <algorithm>
#include <utility>

#include "common/io/crypto/password.hpp"
#include "node/common/peer_host.hpp"

namespace ferry::node {
namespace {

const ReasonCode<0> too_many_user_logins{"too-many-user-logins",
                                         "too many logins of that user from that host are waiting already",
                                         "该用户从该主机发起的登录已有太多在等待"};
const ReasonCode<0> too_many_host_logins{"too-many-host-logins",
                                         "too many logins from that host are waiting already",
                                         "该主机发起的登录已有太多在等待"};
const ReasonCode<0> wrong_login{"wrong-login", "the user or the password is wrong", "用户名或密码错误"};

// The remaining worker threads stay free for DNS look-ups.
constexpr std::size_t max_running_checks = 2;
// Sources and hosts that are not throttled are limited only by the number of connections.
constexpr std::size_t max_waiting_per_slowed_source = 128;
constexpr std::size_t max_sources_per_slowed_host = 1024;
constexpr std::size_t max_source_user_bytes = 256;
constexpr Duration pause_after_failure = 1s;
constexpr Duration failures_remembered = 1min;

std::string source_name_of(const Login& login) {
    return host_of(login.peer_address) + '\n' + login.credentials.user.substr(0, max_source_user_bytes);
}

}  // namespace

Logins::Logins(io::Loop& loop, const config::NodeConfig& config, Accounts& accounts, OnRefusal on_refusal)
    : loop_(loop), config_(config), accounts_(accounts), on_refusal_(std::move(on_refusal)) {}

void Logins::Throttle::expire(Instant now) {
    if (last_failure + failures_remembered < now) {
        failures = 0;
    }
}

void Logins::Throttle::conclude(bool passed, Instant now) {
    --running;
    if (!passed) {
        ++failures;
        last_failure = now;
    }
}

Instant Logins::Throttle::next_start() const {
    if (!slowed()) {
        return {};
    }
    return running > 0 ? Instant::max() : last_failure + pause_after_failure;
}

void Logins::Misses::expire(Instant now) {
    if (last + failures_remembered < now) {
        fingerprints.clear();
    }
}

void Logins::Host::expire(Instant now) {
    throttle.expire(now);
    for (auto& [user, missed] : misses) {
        missed.expire(now);
    }
    std::erase_if(misses, [](const auto& entry) { return entry.second.fingerprints.empty(); });
    for (auto& [name, source] : sources) {
        source.throttle.expire(now);
        source.misses.expire(now);
        while (!source.waiting.empty() && source.waiting.front().expired()) {
            source.waiting.pop_front();
        }
    }
    std::erase_if(sources, [](const auto& entry) {
        const Source& source = entry.second;
        return source.waiting.empty() && source.throttle.idle() && source.misses.fingerprints.empty();
    });
}

Result<> Logins::submit(const std::shared_ptr<Login>& login) {
    const Instant now = io::read_clock().instant;
    Host& host = hosts_[host_of(login->proxy_address.empty() ? login->peer_address : login->proxy_address)];
    host.expire(now);
    due_ = Instant();
    Source& source = host.sources[source_name_of(*login)];
    if (admit_if_known(host, source, *login, now)) {
        return {};
    }
    std::erase_if(source.waiting, [](const auto& waiting) { return waiting.expired(); });
    if (source.throttle.slowed() && source.waiting.size() >= max_waiting_per_slowed_source) {
        return fail(Code::full, too_many_user_logins());
    }
    if (host.throttle.slowed() && host.sources.size() > max_sources_per_slowed_host) {
        return fail(Code::full, too_many_host_logins());
    }
    source.waiting.push_back(login);
    return {};
}

// A password that differs from the cached one still gets the slow check, so that refusing it takes as long as
// refusing an unknown user.
bool Logins::admit_if_known(Host& host, Source& source, Login& login, Instant now) {
    const auto user = config_.users.find(login.credentials.user);
    if (login.compared || user == config_.users.end() ||
        !accounts_.takes_password_alone(user->first, login.peer_address, now)) {
        return false;
    }
    const auto known = fingerprints_.find(user->second.password_hash);
    Misses& of_host = host.misses[user->first];
    if (known == fingerprints_.end() || source.misses.fingerprints.size() >= source.throttle.free_failures ||
        of_host.fingerprints.size() >= host.throttle.free_failures) {
        return false;
    }
    login.compared = true;
    if (const std::string given = io::password_fingerprint(login.credentials.password);
        given != known->second) {
        for (Misses* misses : {&source.misses, &of_host}) {
            if (misses->fingerprints.insert(given).second) {
                misses->last = now;
            }
        }
        return false;
    }
    accounts_.note_login(user->first, login.peer_address);
    login.credentials.password.clear();
    login.verdict = user->second;
    login.wake();
    return true;
}

void Logins::admit_known_waiting(Instant now) {
    for (auto& [host_name, host] : hosts_) {
        for (auto& [source_name, source] : host.sources) {
            for (const auto& waiting : std::exchange(source.waiting, {})) {
                if (const auto login = waiting.lock(); login && !admit_if_known(host, source, *login, now)) {
                    source.waiting.push_back(login);
                }
            }
        }
    }
}

void Logins::step(Instant now) {
    if (!due_ || *due_ > now) {
        return;
    }
    for (auto& [name, host] : hosts_) {
        host.expire(now);
    }
    std::erase_if(hosts_, [](const auto& entry) {
        const Host& host = entry.second;
        return host.sources.empty() && host.throttle.idle() && host.misses.empty();
    });
    while (due_ && *due_ <= now) {
        start_next(now);
    }
}

// Round robin over hosts, and over each host's sources. A flood from one of them then delays the others by a
// single check.
void Logins::start_next(Instant now) {
    due_.reset();
    if (running_ >= max_running_checks) {
        return;
    }
    Host* chosen_host = nullptr;
    Source* chosen = nullptr;
    std::pair earliest_turn(Instant::max(), Instant::max());
    for (auto& [host_name, host] : hosts_) {
        for (auto& [source_name, source] : host.sources) {
            const Instant next = std::max(host.throttle.next_start(), source.throttle.next_start());
            if (source.waiting.empty() || next == Instant::max()) {
                continue;
            }
            due_ = std::min(due_.value_or(next), next);
            const std::pair turn(host.throttle.last_start, source.throttle.last_start);
            if (next <= now && turn < earliest_turn) {
                earliest_turn = turn;
                chosen_host = &host;
                chosen = &source;
            }
        }
    }
    if (chosen == nullptr) {
        return;
    }
    const std::shared_ptr<Login> login = chosen->waiting.front().lock();
    chosen->waiting.pop_front();
    if (login) {
        start(*chosen_host, *chosen, login, now);
    }
}

// step() never erases a host or source that has a check running, so the references stay valid.
void Logins::start(Host& host, Source& source, const std::shared_ptr<Login>& login, Instant now) {
    ++running_;
    for (Throttle* throttle : {&host.throttle, &source.throttle}) {
        ++throttle->running;
        throttle->last_start = now;
    }
    const std::string& user = login->credentials.user;
    const auto known = config_.users.find(user);
    const auto matched = std::make_shared<bool>(false);
    const std::string fingerprint = io::password_fingerprint(login->credentials.password);
    const std::string hash = known == config_.users.end() ? "" : known->second.password_hash;
    auto check = [matched, hash, password = std::exchange(login->credentials.password, {})] {
        *matched = io::verify_password(password, hash);
    };
    // A failure is counted and logged even if the client has hung up.
    auto conclude = [this, &host, &source, matched, hash, fingerprint, user, peer = login->peer_address,
                     code = login->code, attempt = std::weak_ptr(login)] {
        const Instant ended = io::read_clock().instant;
        --running_;
        due_ = Instant();
        Result<config::User> verdict = judge({user, peer, *matched, fingerprint, code}, hash);
        host.throttle.conclude(verdict.has_value(), ended);
        source.throttle.conclude(verdict.has_value(), ended);
        if (verdict) {
            fingerprints_[verdict->password_hash] = fingerprint;
            admit_known_waiting(ended);
        } else {
            on_refusal_(peer, user, verdict.error().message);
            verdict = fail(Code::forbidden, wrong_login());
        }
        const auto tell = [attempt, verdict] {
            if (const auto waiting = attempt.lock()) {
                waiting->verdict = verdict;
                waiting->wake();
            }
        };
        verdict ? accounts_.when_code_is_spent(user, tell) : tell();
    };
    loop_.work(std::move(check), weak_guard_.guard(std::move(conclude)));
}

Result<config::User> Logins::judge(LoginAttempt attempt, const std::string& checked_hash) {
    if (config_.users.empty()) {
        return fail(Code::forbidden, "the node file has no `users`, so nobody can log in");
    }
    const auto known = config_.users.find(attempt.user);
    if (known == config_.users.end()) {
        return fail(Code::forbidden, "no such user is listed under `users`");
    }
    // The password may have been changed during the check.
    attempt.password_matches = attempt.password_matches && known->second.password_hash == checked_hash;
    return accounts_.judge(attempt, io::read_clock()).map([&] { return known->second; });
}

}  // namespace ferry::node
