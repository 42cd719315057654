#include "node/auth/accounts.hpp"

#include <algorithm>

#include "common/io/crypto/base64.hpp"
#include "common/io/crypto/message_digest.hpp"
#include "common/io/crypto/random.hpp"
#include "common/io/net/loop.hpp"
#include "common/json/json.hpp"
#include "node/auth/totp.hpp"
#include "node/common/peer_host.hpp"

namespace ferry::node {
namespace {

const ReasonCode<0> second_factor_exists{"second-factor-exists",
                                         "this user has a second factor already; an admin can take it away",
                                         "该用户已设置第二因素；管理员可以将其清除"};
const ReasonCode<0> wrong_first_code{
    "wrong-first-code",
    "the code is wrong; check the key in the app, and the clocks of the phone and the node",
    "验证码错误；请核对应用中的密钥，以及手机和节点的时钟"};

constexpr std::string_view account_prefix = "account ";
constexpr std::size_t max_familiar_hosts = 8;

}  // namespace

Accounts::Accounts(const config::NodeConfig& config, broker::GatewayApi& store)
    : config_(config), store_(store) {
    for (const broker::GatewayState& note : store_.list_states(std::string(account_prefix), "", unlimited)) {
        const Json record = parse_json_record(*note.value);
        accounts_[note.key.substr(account_prefix.size())] = {
            .password = text_at(record, "password"),
            .since = WallTime(std::chrono::seconds(count_at(record, "since"))),
            .hosts = texts_at(record, "hosts"),
            .totp = io::base64_decode(text_at(record, "totp")).value_or(""),
            .totp_step = count_at(record, "totp_step")};
    }
    follow_users();
}

void Accounts::follow_users() {
    std::erase_if(accounts_, [this](const auto& entry) {
        const auto user = config_.users.find(entry.first);
        const bool is_gone = user == config_.users.end() || user->second.role == config::Role::none;
        if (is_gone) {
            store_.write_state({std::string(account_prefix) + entry.first, std::nullopt});
        }
        return is_gone;
    });
    for (const auto& [name, user] : config_.users) {
        if (const std::string password = io::sha256_hex(user.password_hash);
            user.role != config::Role::none && accounts_[name].password != password) {
            Account& account = accounts_[name];
            account.password = password;
            account.since = io::read_clock().wall;
            account.failures.clear();
            save(name);
        }
    }
}

void Accounts::save(const std::string& user) {
    const Account& account = accounts_.at(user);
    store_.write_state({std::string(account_prefix) + user,
                        dump_json(json_object({{"password", account.password},
                                               {"since", account.since.time_since_epoch() / 1s},
                                               {"hosts", Json(account.hosts)},
                                               {"totp", io::base64_encode(account.totp)},
                                               {"totp_step", account.totp_step}}))});
}

const Accounts::Account* Accounts::find(const std::string& user) const {
    const auto found = accounts_.find(user);
    return found == accounts_.end() ? nullptr : &found->second;
}

std::string Accounts::Account::counter_for(const std::string& address) const {
    return std::ranges::count(hosts, host_of(address)) > 0 ? host_of(address) : "";
}

bool Accounts::is_locked(const std::string& user, Instant now,
                         const std::optional<std::string>& address) const {
    const Account* account = find(user);
    return account != nullptr && std::ranges::any_of(account->failures, [&](const auto& counter) {
               return counter.second.locked_until > now &&
                      (!address || counter.first == account->counter_for(*address));
           });
}

bool Accounts::is_last_free_admin(const std::string& user, Instant now) const {
    const auto is_free = [&](const auto& entry) {
        const Account& account = entry.second;
        const auto is_open = [&](const std::string& host) {
            return !account.failures.contains(host) || account.failures.at(host).locked_until <= now;
        };
        return entry.first != user && config_.users.at(entry.first).role == config::Role::admin &&
               (account.hosts.empty() ? is_open("") : std::ranges::any_of(account.hosts, is_open));
    };
    return config_.users.at(user).role == config::Role::admin && std::ranges::none_of(accounts_, is_free);
}

std::uint64_t Accounts::second_factor_changes(const std::string& user) const {
    const Account* account = find(user);
    return account != nullptr ? account->totp_changes : 0;
}

bool Accounts::has_second_factor(const std::string& user) const {
    const Account* account = find(user);
    return account != nullptr && !account->totp.empty();
}

bool Accounts::takes_password_alone(const std::string& user, const std::string& address, Instant now) const {
    return find(user) == nullptr || !(config_.users.at(user).second_factor || has_second_factor(user) ||
                                      is_locked(user, now, address));
}

void Accounts::note_failure(const std::string& user, const std::string& address, const std::string& guess,
                            Instant now) {
    if (!accounts_.contains(user)) {
        return;
    }
    Account& account = accounts_.at(user);
    Failures& failures = account.failures[account.counter_for(address)];
    if (now >= failures.last + config_.limits.login_lock) {
        failures.guesses.clear();
    }
    failures.last = now;
    failures.guesses.insert(guess);
    if (failures.guesses.size() >= config_.limits.login_failures) {
        failures = {.locked_until = now + config_.limits.login_lock};
    }
}

Result<> Accounts::judge(const LoginAttempt& attempt, Now now) {
    const auto locked = [&] { return is_locked(attempt.user, now.instant, attempt.address); };
    const auto refuse = [&](std::string_view why) {
        return fail(
            Code::forbidden, "{}{}", why,
            locked() ? "; the account is now locked for " + format_duration(config_.limits.login_lock) : "");
    };
    if (locked()) {
        return fail(Code::forbidden, "the account is locked after failed logins");
    }
    if (!attempt.password_matches) {
        if (!is_last_free_admin(attempt.user, now.instant)) {
            note_failure(attempt.user, attempt.address, attempt.guess, now.instant);
        }
        return refuse("wrong password");
    }
    if (!attempt.code && !takes_password_alone(attempt.user, attempt.address, now.instant)) {
        return refuse("the user has a second factor, so only the console lets it in");
    }
    if (has_second_factor(attempt.user)) {
        Account& account = accounts_.at(attempt.user);
        const std::optional<std::uint64_t> step = match_totp(account.totp, *attempt.code, now.wall);
        // Whoever knows the password is no stranger, so this locks the last admin too.
        if (step <= account.totp_step) {
            note_failure(attempt.user, attempt.address,
                         fmt::format("{} {}", now.instant.time_since_epoch().count(), *attempt.code),
                         now.instant);
            return refuse(step ? "the code has been used already" : "wrong code");
        }
        account.totp_step = *step;
        save(attempt.user);
    }
    note_login(attempt.user, attempt.address);
    return {};
}

void Accounts::when_code_is_spent(const std::string& user, std::function<void()> done) {
    has_second_factor(user) ? store_.when_synced(std::move(done)) : done();
}

void Accounts::note_login(const std::string& user, const std::string& address) {
    const auto found = accounts_.find(user);
    if (found == accounts_.end()) {
        return;
    }
    Account& account = found->second;
    const std::string host = host_of(address);
    account.failures.erase(host);
    const bool is_new = std::erase(account.hosts, host) == 0;
    account.hosts.push_back(host);
    if (account.hosts.size() > max_familiar_hosts) {
        account.failures.erase(account.hosts.front());
        account.hosts.erase(account.hosts.begin());
    }
    if (is_new) {
        save(user);
    }
}

std::optional<WallTime> Accounts::password_expiry(const std::string& user) const {
    const Account* account = find(user);
    const std::optional<Duration> max_age =
        account != nullptr ? config_.users.at(user).password_max_age : std::nullopt;
    return max_age ? std::optional(account->since + *max_age) : std::nullopt;
}

Duty Accounts::duty_of(const std::string& user, WallTime now) const {
    if (password_expiry(user).value_or(WallTime::max()) <= now) {
        return Duty::change_password;
    }
    return find(user) != nullptr && config_.users.at(user).second_factor && !has_second_factor(user)
               ? Duty::set_up_second_factor
               : Duty::none;
}

Result<std::string> Accounts::offer_second_factor(const std::string& user) {
    if (has_second_factor(user)) {
        return fail(Code::failed, second_factor_exists());
    }
    return totp_secret_text(accounts_.at(user).offered_totp = io::random_bytes(totp_secret_bytes));
}

Result<> Accounts::confirm_second_factor(const std::string& user, const std::string& code, WallTime now) {
    Account& account = accounts_.at(user);
    const auto step =
        account.offered_totp.empty() ? std::nullopt : match_totp(account.offered_totp, code, now);
    if (!step) {
        return fail(Code::invalid, wrong_first_code());
    }
    account.totp = std::exchange(account.offered_totp, {});
    ++account.totp_changes;
    // The user's sessions end now, and this code may still serve for the next login.
    account.totp_step = *step - 1;
    save(user);
    return {};
}

void Accounts::unlock(const std::string& user, bool forgets_second_factor) {
    if (const auto found = accounts_.find(user); found != accounts_.end()) {
        found->second.failures.clear();
        if (forgets_second_factor) {
            found->second.totp.clear();
            ++found->second.totp_changes;
            save(user);
        }
    }
}

}  // namespace ferry::node
