// Account policy for people, who are the users with a role: lockout after failed logins, password expiry, and
// the second factor. Applications have none of these, so nobody can lock one out.
//
// Failures are counted for each host that the person has logged in from before, and once more for all other
// hosts together. So a stranger can lock a person out of new hosts only. Wrong passwords never lock the last
// admin who is not locked. A restart ends all locks.
//
// note "account USER":  JSON with the `password` (a digest of its hash), `since` when this node knows it,
//                       the familiar `hosts`, the `totp` secret in base64, and the last used `totp_step`
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "config/node_config.hpp"
#include "node/broker/api/gateway_api.hpp"

namespace ferry::node {

// What a person must do before anything else.
enum class Duty { none, change_password, set_up_second_factor };

struct LoginAttempt {
    std::string user;
    std::string address;
    bool password_matches = false;
    std::string guess;                // a fingerprint of the password; a repeated guess counts once
    std::optional<std::string> code;  // none: this kind of login cannot give one
};

class Accounts {
public:
    // Both must outlive this object. Call follow_users() after `users` has changed.
    Accounts(const config::NodeConfig& config, broker::GatewayApi& store);
    void follow_users();

    // For a user who is listed. Counts the attempt. The error is for the log, not for the client.
    [[nodiscard]] Result<> judge(const LoginAttempt& attempt, Now now);
    // Calls `done` once a crash can no longer make the user's last code valid again.
    void when_code_is_spent(const std::string& user, std::function<void()> done);
    [[nodiscard]] bool is_person(const std::string& user) const { return accounts_.contains(user); }
    // Whether the right password is enough just now, so that it need not be judged.
    [[nodiscard]] bool takes_password_alone(const std::string& user, const std::string& address,
                                            Instant now) const;
    void note_login(const std::string& user, const std::string& address);
    // It may lock even the last admin.
    void note_failure(const std::string& user, const std::string& address, const std::string& guess,
                      Instant now);

    [[nodiscard]] Duty duty_of(const std::string& user, WallTime now) const;
    [[nodiscard]] std::optional<WallTime> password_expiry(const std::string& user) const;
    // Toward this address, or else toward any.
    [[nodiscard]] bool is_locked(const std::string& user, Instant now,
                                 const std::optional<std::string>& address = {}) const;
    [[nodiscard]] bool has_second_factor(const std::string& user) const;
    // Grows whenever the user's second factor is set up or reset.
    [[nodiscard]] std::uint64_t second_factor_changes(const std::string& user) const;

    // Returns a new secret, which counts once confirm_second_factor() has had a code for it.
    [[nodiscard]] Result<std::string> offer_second_factor(const std::string& user);
    [[nodiscard]] Result<> confirm_second_factor(const std::string& user, const std::string& code,
                                                 WallTime now);
    void unlock(const std::string& user, bool forgets_second_factor);

private:
    struct Failures {
        std::set<std::string> guesses;
        Instant last;
        Instant locked_until;
    };

    struct Account {
        std::string password;
        WallTime since;
        std::vector<std::string> hosts;  // the latest last
        std::string totp;
        std::uint64_t totp_step = 0;
        std::string offered_totp;
        std::uint64_t totp_changes = 0;
        std::map<std::string, Failures> failures;  // by familiar host; "" for all others

        [[nodiscard]] std::string counter_for(const std::string& address) const;
    };

    [[nodiscard]] const Account* find(const std::string& user) const;
    [[nodiscard]] bool is_last_free_admin(const std::string& user, Instant now) const;
    void save(const std::string& user);

    const config::NodeConfig& config_;
    broker::GatewayApi& store_;
    std::map<std::string, Account> accounts_;
};

}  // namespace ferry::node
